// Package engine holds the types that the actor package shares with the
// limiters built on it, so that they stay out of the public API.
package engine

import (
	"time"

	"github.com/permitgate/permitgate/internal/observe"
	"github.com/permitgate/permitgate/internal/setting"
)

// Config is a gate's settings, already validated.
type Config struct {
	Capacity      int64
	Withheld      int64         // at most Capacity
	QueueCapacity int           // math.MaxInt for no limit
	MaxBypass     int           // math.MaxInt for no limit
	MaxWait       time.Duration // 0 for no limit
	MaxWeight     int64         // 0 for the capacity of the moment
	Shedding      bool

	Watcher *observe.Watcher // nil if no option asked for one
}

// Watch returns the watcher, and makes it if there is none yet.
func (c *Config) Watch() *observe.Watcher {
	if c.Watcher == nil {
		c.Watcher = new(observe.Watcher)
	}
	return c.Watcher
}

// Read applies options of package permitgate to c, so that another limiter can
// offer them without restating them. It is generic only because the type that
// those options take is private.
func Read[Private ~struct{ Config }, Option ~func(*Private) error](c *Config, opts []Option) error {
	private := Private{*c}
	err := setting.Apply(&private, opts)
	*c = struct{ Config }(private).Config
	return err
}

// State has the fields of permitgate.Snapshot.
type State struct {
	Capacity, Available, Active, Withheld int64
	Pending, QueueCapacity                int
	Closed                                bool
}
