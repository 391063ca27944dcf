package bulkhead

import (
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/setting"
)

const (
	defaultQueueCapacity = 100
	defaultMaxKeys       = 100_000
)

// An Option configures a bulkhead in [New] or [NewKeyed]. If one is given twice
// the last counts, except for [WithObserver].
type Option func(*config) error

type config struct {
	capacity      int64
	queueCapacity int
	maxBypass     int
	observers     *observers

	// These are zero unless their option was given.
	total       int64
	maxWait     time.Duration
	maxKeys     int
	partitioner func(string) int
}

// WithTotal adds a limit of at least 1 over all partitions together. A call
// takes its partition's units first and keeps them while it waits for the
// total's, so a key never has more than its capacity in the shared queue. That
// queue has no limit of its own, so use [WithMaxWait] too. A call that loses the
// race for the total can get another of its partition refused meanwhile.
func WithTotal(units int64) Option {
	return func(c *config) error {
		c.total = units
		return setting.AtLeast("WithTotal", units, 1)
	}
}

// WithQueueCapacity limits how many callers may wait for each partition. More
// get [permitgate.ErrQueueFull]. With 0 nobody waits, not for the total either.
// The default is 100, and [permitgate.Unbounded] lifts the limit.
func WithQueueCapacity(waiters int) Option {
	return func(c *config) error {
		c.queueCapacity = waiters
		return setting.AtLeast("WithQueueCapacity", waiters, 0)
	}
}

// WithMaxBypass is [permitgate.WithMaxBypass] for each partition and for the
// total. Without it, light callers can starve a heavy waiter.
func WithMaxBypass(times int) Option {
	return func(c *config) error {
		c.maxBypass = times
		return setting.AtLeast("WithMaxBypass", times, 0)
	}
}

// WithMaxWait ends a call with [permitgate.ErrWaitTimeout] once it has waited
// for d, for its partition and the total together. A grant beats the timeout.
// By default only the context ends a wait; d must be positive.
func WithMaxWait(d time.Duration) Option {
	return func(c *config) error {
		c.maxWait = d
		return setting.Positive("WithMaxWait", d)
	}
}

// WithMaxKeys limits how many keys of a [NewKeyed] bulkhead may be held or
// waited on at once. A call for one more gets [ErrTooManyKeys]; calls for the
// keys in use go on as before. The default is 100,000.
func WithMaxKeys(keys int) Option {
	return func(c *config) error {
		c.maxKeys = keys
		return setting.AtLeast("WithMaxKeys", keys, 1)
	}
}

// WithPartitioner replaces the hash of [New]. The function must be safe for
// concurrent use, and return an index from 0 to partitions-1; any other fails
// that call with [permitgate.ErrInvalidConfig]. It runs before anything is
// taken, so a panic in it reaches the caller and leaks nothing.
func WithPartitioner(partitionOf func(key string) int) Option {
	return func(c *config) error {
		if partitionOf == nil {
			return setting.Invalid("WithPartitioner needs a function, got nil")
		}
		c.partitioner = partitionOf
		return nil
	}
}

func newConfig(capacity int64, opts []Option) (*config, error) {
	c := &config{capacity: capacity, queueCapacity: defaultQueueCapacity, maxBypass: permitgate.Unbounded}
	if err := setting.Apply(c, opts); err != nil {
		return nil, err
	}
	return c, setting.AtLeast("capacity", capacity, 1)
}

// partitionMaker returns a function that makes the gate of a partition.
func (c *config) partitionMaker() func() *permitgate.Gate {
	opts := []permitgate.Option{permitgate.WithQueueCapacity(c.queueCapacity), permitgate.WithMaxBypass(c.maxBypass)}
	if c.maxWait != 0 && c.total == 0 { // with two stages, a wait keeps the time
		opts = append(opts, permitgate.WithMaxWait(c.maxWait))
	}
	return func() *permitgate.Gate { return must(permitgate.New(c.capacity, opts...)) }
}

// newTotalGate leaves the shared queue unbounded, as the partitions bound it. A
// limit of its own would let busy keys get a quiet one refused.
func (c *config) newTotalGate() *permitgate.Gate {
	waiters := permitgate.Unbounded
	if c.queueCapacity == 0 {
		waiters = 0
	}
	return must(permitgate.New(c.total, permitgate.WithQueueCapacity(waiters), permitgate.WithMaxBypass(c.maxBypass)))
}
