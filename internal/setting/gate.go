package setting

import (
	"time"

	"github.com/permitgate/permitgate/internal/ledger"
	"github.com/permitgate/permitgate/internal/observe"
)

// Gate is what the options of package permitgate set. Each limiter embeds one in
// its own configuration, so that it can offer those options through [Shared].
type Gate struct {
	ledger.Rules
	QueueGiven      bool             // the user chose QueueCapacity
	MaxWait         time.Duration    // 0 for no limit
	IgnoresPriority bool             // every caller waits at priority 0, whatever observers are told
	Watcher         *observe.Watcher // nil if no option asked for one
	Tap             *observe.Tap     // for listeners; nil on a gate whose calls another gate reports
	Usher           Usher            // nil, unless keys take turns; it needs a regulator
}

// Defaults returns the settings of a gate that was given no option.
func Defaults(capacity int64) Gate {
	rules := ledger.Rules{Capacity: capacity, QueueCapacity: ledger.Unbounded, MaxBypass: ledger.Unbounded, Gathers: true}
	return Gate{Rules: rules, Tap: new(observe.Tap)}
}

// Watch returns the watcher, and makes it if there is none yet.
func (g *Gate) Watch() *observe.Watcher {
	if g.Watcher == nil {
		g.Watcher = new(observe.Watcher)
	}
	return g.Watcher
}

func (g *Gate) gate() *Gate { return g }

// embedsGate is a pointer to a package's private configuration, C.
type embedsGate[C any] interface {
	*C
	gate() *Gate
}

// Shared turns an option of package permitgate into one for the configuration To.
func Shared[To, From any, T embedsGate[To], F embedsGate[From]](opt func(*From) error) func(*To) error {
	return func(to *To) error {
		var from From
		*F(&from).gate() = *T(to).gate()
		err := opt(&from)
		*T(to).gate() = *F(&from).gate()
		return err
	}
}

// Whole returns an option of package permitgate that replaces all of a gate's settings.
func Whole[Option ~func(*C) error, C any, P embedsGate[C]](g Gate) Option {
	return func(c *C) error {
		*P(c).gate() = g
		return nil
	}
}
