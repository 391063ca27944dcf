package backpressure

import (
	"cmp"
	"math"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/setting"
)

// An Option configures a gate in [New], in any order. If one is given twice the
// last counts, except for [WithObserver].
type Option func(*config) error

type config struct {
	setting.Gate
	ceiling       int64 // 0 until configure, unless it was given
	initialTokens int64
}

func configure(opts []Option) (config, error) {
	c := config{Gate: setting.Defaults(100), initialTokens: math.MaxInt64}
	c.QueueCapacity, c.Loan.Interval = 1000, 200*time.Millisecond
	if err := setting.Apply(&c, opts); err != nil {
		return c, err
	}
	c.ceiling = cmp.Or(c.ceiling, c.Capacity+min(c.Capacity, math.MaxInt64-c.Capacity))
	if c.ceiling < c.Capacity {
		return c, setting.Invalid("WithCeiling must be at least the capacity, %d, got %d", c.Capacity, c.ceiling)
	}
	c.Loan.Most, c.Loan.Amount = c.ceiling-c.Capacity, cmp.Or(c.Loan.Amount, (c.Capacity-1)/10+1)
	c.Withheld = c.Capacity - min(c.initialTokens, c.Capacity)
	c.MaxBypass, c.Gathers, c.IgnoresPriority = 0, false, true // strict arrival order
	return c, nil
}

// WithCapacity sets the units that can be held without a loan, which is also
// the heaviest weight. It must be positive, and the default is 100.
func WithCapacity(units int64) Option {
	return func(c *config) error {
		c.Capacity = units
		return setting.Positive("WithCapacity", units)
	}
}

// WithCeiling sets the most units that can ever be held, lent ones included, so
// that stuck consumers cannot cause unbounded concurrency. It must be at least
// the capacity, at which nothing is lent. The default is twice the capacity.
func WithCeiling(units int64) Option {
	return func(c *config) error {
		c.ceiling = units
		return setting.Positive("WithCeiling", units)
	}
}

// WithRefillAmount sets the units that a refill adds, on top of one for every
// ten waiters or part of ten. It must be positive, and the default is a tenth
// of the capacity, rounded up.
func WithRefillAmount(units int64) Option {
	return func(c *config) error {
		c.Loan.Amount = units
		return setting.Positive("WithRefillAmount", units)
	}
}

// WithRefillInterval sets the time to each refill. It must be positive, and the
// default is 200 ms. Only time during which some producer waits counts, and
// separate waits add up.
func WithRefillInterval(d time.Duration) Option {
	return func(c *config) error {
		c.Loan.Interval = d
		return setting.Positive("WithRefillInterval", d)
	}
}

// WithInitialTokens starts the gate with only that many units available, which
// may be 0. It withholds the rest until refills return them. The default is the
// capacity, and more than that counts as the capacity.
func WithInitialTokens(units int64) Option {
	return func(c *config) error {
		c.initialTokens = units // the capacity may come later
		return setting.AtLeast("WithInitialTokens", units, 0)
	}
}

// WithQueueCapacity limits how many producers may wait. More get
// [permitgate.ErrQueueFull]. With 0 nobody waits, so there are no refills. The
// default is 1,000, and [permitgate.Unbounded] lifts the limit.
func WithQueueCapacity(waiters int) Option {
	return setting.Shared[config](permitgate.WithQueueCapacity(waiters))
}

// WithMaxWait ends a wait with [permitgate.ErrWaitTimeout] after d, which must
// be positive. By default only the context ends a wait.
func WithMaxWait(d time.Duration) Option {
	return setting.Shared[config](permitgate.WithMaxWait(d))
}

// WithObserver adds an observer, which is told of each call and each release
// once, as on a [permitgate.Gate]. Several are called in the order given.
func WithObserver(o permitgate.Observer) Option {
	return setting.Shared[config](permitgate.WithObserver(o))
}

// WithTracking records who takes each permit, for [Gate.Holders] and the pprof
// profile, as [permitgate.WithTracking] does.
func WithTracking() Option {
	return setting.Shared[config](permitgate.WithTracking())
}

// WithLongHold reports each permit that has been held for d, as
// [permitgate.WithLongHold] does. It implies [WithTracking].
func WithLongHold(d time.Duration, report func(permitgate.Holder)) Option {
	return setting.Shared[config](permitgate.WithLongHold(d, report))
}
