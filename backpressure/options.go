package backpressure

import (
	"cmp"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/engine"
	"github.com/permitgate/permitgate/internal/setting"
)

// An Option configures a gate in [New], in any order. If one is given twice the
// last counts, except for [WithObserver].
type Option func(*settings) error

type config struct {
	capacity int64
	ceiling  int64 // at least capacity
	amount   int64
}

type settings struct {
	config
	interval time.Duration
	inner    []permitgate.Option // validated by the inner gate, which has the same names for them
	// Only the Watcher of this is used. On the inner gate it would see an acquire
	// that has to wait as a refused try too, and would miss refusals and releases.
	watched engine.Config
}

func configure(opts []Option) (settings, error) {
	s := settings{
		config:   config{capacity: 100},
		interval: 200 * time.Millisecond,
		inner:    []permitgate.Option{permitgate.WithQueueCapacity(1000), permitgate.WithMaxBypass(0)},
	}
	if err := setting.Apply(&s, opts); err != nil {
		return settings{}, err
	}
	s.amount = cmp.Or(s.amount, tenth(s.capacity))
	s.ceiling = cmp.Or(s.ceiling, saturatingAdd(s.capacity, s.capacity))
	if s.ceiling < s.capacity {
		return settings{}, setting.Invalid("WithCeiling must be at least the capacity, %d, got %d", s.capacity, s.ceiling)
	}
	s.inner = append(s.inner, permitgate.WithMaxWeight(s.capacity)) // whatever is lent
	return s, nil
}

// WithCapacity sets the units that can be held without a loan, which is also
// the heaviest weight. It must be positive, and the default is 100.
func WithCapacity(units int64) Option {
	return func(s *settings) error {
		s.capacity = units
		return setting.Positive("WithCapacity", units)
	}
}

// WithCeiling sets the most units that can ever be held, lent ones included, so
// that stuck consumers cannot cause unbounded concurrency. It must be at least
// the capacity, at which nothing is lent. The default is twice the capacity.
func WithCeiling(units int64) Option {
	return func(s *settings) error {
		s.ceiling = units
		return setting.Positive("WithCeiling", units)
	}
}

// WithRefillAmount sets the units that a refill adds, on top of one for every
// ten waiters or part of ten. It must be positive, and the default is a tenth
// of the capacity, rounded up.
func WithRefillAmount(units int64) Option {
	return func(s *settings) error {
		s.amount = units
		return setting.Positive("WithRefillAmount", units)
	}
}

// WithRefillInterval sets the time to each refill. It must be positive, and the
// default is 200 ms. Only time during which some producer waits counts, and
// separate waits add up.
func WithRefillInterval(d time.Duration) Option {
	return func(s *settings) error {
		s.interval = d
		return setting.Positive("WithRefillInterval", d)
	}
}

// WithInitialTokens starts the gate with only that many units available, which
// may be 0. It withholds the rest until refills return them. The default is the
// capacity, and more than that counts as the capacity.
func WithInitialTokens(units int64) Option {
	return passOn(permitgate.WithInitialTokens(units))
}

// WithQueueCapacity limits how many producers may wait. More get
// [permitgate.ErrQueueFull]. With 0 nobody waits, so there are no refills. The
// default is 1,000, and [permitgate.Unbounded] lifts the limit.
func WithQueueCapacity(waiters int) Option {
	return passOn(permitgate.WithQueueCapacity(waiters))
}

// WithMaxWait ends a wait with [permitgate.ErrWaitTimeout] after d, which must
// be positive. By default only the context ends a wait.
func WithMaxWait(d time.Duration) Option {
	return passOn(permitgate.WithMaxWait(d))
}

// WithObserver adds an observer, which is told of each call and each release
// once, as on a [permitgate.Gate]. Several are called in the order given.
func WithObserver(o permitgate.Observer) Option {
	return watch(permitgate.WithObserver(o))
}

// WithTracking records who takes each permit, for [Gate.Holders] and the pprof
// profile, as [permitgate.WithTracking] does.
func WithTracking() Option {
	return watch(permitgate.WithTracking())
}

// WithLongHold reports each permit that has been held for d, as
// [permitgate.WithLongHold] does. It implies [WithTracking].
func WithLongHold(d time.Duration, report func(permitgate.Holder)) Option {
	return watch(permitgate.WithLongHold(d, report))
}

func watch(opt permitgate.Option) Option {
	return func(s *settings) error { return engine.Read(&s.watched, []permitgate.Option{opt}) }
}

func passOn(opt permitgate.Option) Option {
	return func(s *settings) error {
		s.inner = append(s.inner, opt)
		return nil
	}
}
