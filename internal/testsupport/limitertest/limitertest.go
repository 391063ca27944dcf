// Package limitertest is the one table of tests that every [permitgate.Limiter]
// of this library passes. A new limiter joins by calling [Run].
package limitertest

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
)

// Capacity is the units that a subject has for one key, and its heaviest weight.
const Capacity = 4

// A Subject is a kind of limiter under test.
type Subject struct {
	// New returns a limiter with all of its [Capacity] free, which neither grows nor
	// shrinks during a test.
	New func(*testing.T, Settings) Limiter
	// Close makes the limiter refuse with ErrClosed, without waiting for holders.
	Close func(Limiter)

	// Bare is a limiter with no settings, no queue and no Close, such as the cap.
	Bare bool
	// RealTime is a limiter that uses the network, and so no synctest bubble.
	RealTime bool
	// Observed is a limiter that has an observer whatever its settings.
	Observed bool
	// Allocs is the most allocations of an uncontended call.
	Allocs float64
}

// A Limiter is what every subject implements. One that is not bare has a method
// Holders too.
type Limiter interface {
	permitgate.Limiter
	permitgate.Screener
	permitgate.Leveler
}

// Settings are the options that a test asks for. Zero is none, except for the queue.
type Settings struct {
	QueueCapacity int
	MaxWait       time.Duration
	Observer      *permitgate.Observer
	Tracking      bool
	LongHold      time.Duration
	OnLongHold    func(permitgate.Holder)
}

// Options has a package's own constructor for each of the settings.
type Options[Option any] struct {
	QueueCapacity func(int) Option
	MaxWait       func(time.Duration) Option
	Observer      func(permitgate.Observer) Option
	Tracking      func() Option
	LongHold      func(time.Duration, func(permitgate.Holder)) Option
}

// GateOptions is for a limiter that takes the gate's options.
var GateOptions = Options[permitgate.Option]{
	permitgate.WithQueueCapacity, permitgate.WithMaxWait, permitgate.WithObserver, permitgate.WithTracking, permitgate.WithLongHold,
}

// For returns the options that s asks for, and then the others.
func (o Options[Option]) For(s Settings, others ...Option) []Option {
	opts := []Option{o.QueueCapacity(s.QueueCapacity)}
	if s.MaxWait > 0 {
		opts = append(opts, o.MaxWait(s.MaxWait))
	}
	if s.Observer != nil {
		opts = append(opts, o.Observer(*s.Observer))
	}
	if s.Tracking {
		opts = append(opts, o.Tracking())
	}
	if s.LongHold > 0 {
		opts = append(opts, o.LongHold(s.LongHold, s.OnLongHold))
	}
	return append(opts, others...)
}

// A promise is one row of the table.
type promise struct {
	name  string
	check func(*trial)
}

// Run holds the subject to every promise that applies to it, each as a subtest.
// No test may run in parallel with it, since it counts allocations.
func Run(t *testing.T, s Subject) {
	groups := [][]promise{admissions, releases, shrinking}
	if !s.Bare {
		groups = append(groups, waits, watching, shrinkingWithAQueue, origins)
	}
	for _, group := range groups {
		for _, p := range group {
			t.Run(p.name, func(t *testing.T) {
				check := func(t *testing.T) { p.check(&trial{T: t, subject: s}) }
				if s.RealTime {
					check(t)
				} else {
					synctest.Test(t, check)
				}
			})
		}
	}
}
