package adaptive

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/setting"
)

const defaultInitialLimit = 16

// An Option configures a limiter in [New], in any order. None is needed. If one
// is given twice the last counts, except for [WithObserver].
type Option func(*config) error

type config struct {
	least, most, first    int64
	firstGiven, testGiven bool
	isOverload            func(error) bool
	shareOf               func(key string) int64 // nil for equal shares
	sheds, shared         bool
	setting.Gate
	setting.WallClock
}

func configure(opts []Option) (config, error) {
	c := config{least: 1, most: math.MaxInt64, isOverload: IsOverload, sheds: true, Gate: setting.Defaults(0)}
	if err := setting.Apply(&c, opts); err != nil {
		return c, err
	}
	if c.most < c.least {
		return c, setting.Invalid("WithMaxLimit must be at least the least limit, %d, got %d", c.least, c.most)
	}
	c.first = cmp.Or(c.first, min(max(defaultInitialLimit, c.least), c.most))
	if c.first < c.least || c.first > c.most {
		return c, setting.Invalid("WithInitialLimit must be from %d to %d, got %d", c.least, c.most, c.first)
	}
	return c, nil
}

// WithMinLimit sets the least that any of the limits can be, in units. The default is 1.
func WithMinLimit(units int64) Option {
	return func(c *config) error {
		c.least = units
		return setting.AtLeast("WithMinLimit", units, 1)
	}
}

// WithMaxLimit sets the most units that can be in use at once, over all routes and
// streams included. It is also the heaviest weight. By default there is none.
func WithMaxLimit(units int64) Option {
	return func(c *config) error {
		c.most = units
		return setting.AtLeast("WithMaxLimit", units, 1)
	}
}

// WithInitialLimit sets each route's first limit, which must be within the other two.
// The default is 16 calls, or the nearest that they allow. It is 4 for a route that appears
// while other new routes are busy, since they may all lead to one backend.
func WithInitialLimit(units int64) Option {
	return func(c *config) error {
		c.first, c.firstGiven = units, true
		return setting.AtLeast("WithInitialLimit", units, 1)
	}
}

// WithOverloadTest replaces [IsOverload] as the test of whether an error of the
// work means that the backend is overloaded. Any other error teaches the limiter
// nothing. The test may see only some of the errors, and never sees nil or
// [permitgate.ErrNoResult]. It must be safe for concurrent use.
func WithOverloadTest(isOverload func(error) bool) Option {
	return func(c *config) error {
		if isOverload == nil {
			return setting.Invalid("WithOverloadTest needs a function, got nil")
		}
		c.isOverload, c.testGiven = isOverload, true
		return nil
	}
}

// IsOverload reports whether err matches [context.DeadlineExceeded] or
// [permitgate.ErrOverloaded]. [permitgate.ErrKeyLimit] does not count, or one
// noisy tenant would lower everybody's limit.
func IsOverload(err error) bool {
	return (errors.Is(err, context.DeadlineExceeded) || errors.Is(err, permitgate.ErrOverloaded)) &&
		!errors.Is(err, permitgate.ErrKeyLimit)
}

// WithFairShare weighs the keys, whose shares are otherwise equal. While callers wait, a
// key with twice the share of another is served twice as much. What a key does not ask
// for goes to the others.
//
// shareOf is called for each caller that has to wait, so it must be quick and safe for
// concurrent use. A share below 1 is taken as 1, and a nil function makes all shares equal.
func WithFairShare(shareOf func(key string) int64) Option {
	return func(c *config) error {
		c.shareOf = shareOf
		return nil
	}
}

// WithoutShedding is for a batch, whose callers should be slowed and never refused. A
// wait then ends only with its context, unless [WithMaxWait] or [WithQueueCapacity]
// bounds it.
func WithoutShedding() Option {
	return func(c *config) error {
		c.sheds = false
		return nil
	}
}

// WithSharedBackend is for replicas that each have a limiter, and call one backend. Each alone
// would hardly feel its own load, so together they would take far too much. With this they
// probe in step, by the wall clock and with no messages, and so settle on fair parts of what
// the backend can bear.
//
// Every replica needs the option, and their clocks should agree within a tenth of a second.
// A replica that has the backend to itself gets a few percent less goodput with it.
func WithSharedBackend() Option {
	return func(c *config) error {
		c.shared = true
		return nil
	}
}

// WithQueueCapacity is [permitgate.WithQueueCapacity], over all routes. By default the
// queue is long, and turns short while its callers are running out of time.
//
// A limit grows when callers wait for it. With a capacity of 0 none do, so it can stay far
// too low on a healthy backend. For quick refusals, prefer a [WithMaxWait] of some tens
// of milliseconds.
func WithQueueCapacity(waiters int) Option {
	return setting.Shared[config](permitgate.WithQueueCapacity(waiters))
}

// WithMaxWait is [permitgate.WithMaxWait]. By default a caller waits until its deadline,
// or for 30 seconds if it has none.
func WithMaxWait(d time.Duration) Option { return setting.Shared[config](permitgate.WithMaxWait(d)) }

// WithObserver is [permitgate.WithObserver].
func WithObserver(o permitgate.Observer) Option {
	return setting.Shared[config](permitgate.WithObserver(o))
}

// WithTracking is [permitgate.WithTracking], for [Limiter.Holders].
func WithTracking() Option { return setting.Shared[config](permitgate.WithTracking()) }

// WithLongHold is [permitgate.WithLongHold].
func WithLongHold(d time.Duration, report func(permitgate.Holder)) Option {
	return setting.Shared[config](permitgate.WithLongHold(d, report))
}
