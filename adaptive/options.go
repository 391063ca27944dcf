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
	least, most, first int64
	isOverload         func(error) bool
	setting.Gate
}

func configure(opts []Option) (config, error) {
	c := config{least: 1, most: math.MaxInt64, isOverload: IsOverload, Gate: setting.Defaults(0)}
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

// WithMinLimit sets the least limit, in units. The default is 1.
func WithMinLimit(units int64) Option {
	return func(c *config) error {
		c.least = units
		return setting.AtLeast("WithMinLimit", units, 1)
	}
}

// WithMaxLimit sets the greatest limit, in units, which is also the heaviest
// weight. By default there is none.
func WithMaxLimit(units int64) Option {
	return func(c *config) error {
		c.most = units
		return setting.AtLeast("WithMaxLimit", units, 1)
	}
}

// WithInitialLimit sets the first limit, which must be within the other two. The
// default is 16, or the nearest that they allow.
func WithInitialLimit(units int64) Option {
	return func(c *config) error {
		c.first = units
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
		c.isOverload = isOverload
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

// WithQueueCapacity is [permitgate.WithQueueCapacity]. By default the bound
// follows the limit: long for a burst, and short under lasting overload.
func WithQueueCapacity(waiters int) Option {
	return setting.Shared[config](permitgate.WithQueueCapacity(waiters))
}

// WithMaxWait is [permitgate.WithMaxWait].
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
