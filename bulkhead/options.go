package bulkhead

import (
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/ledger"
	"github.com/permitgate/permitgate/internal/setting"
)

const (
	defaultQueueCapacity = 100
	defaultMaxKeys       = 100_000

	// A bulkhead has places for this many waiters over all its keys, which take some
	// tens of megabytes with their goroutines. A user who asks for longer queues gets
	// room for fullQueues of those.
	leastMaxWaiters = 10_000
	fullQueues      = 100
)

// An Option configures a bulkhead in [New] or [NewKeyed]. If one is given twice
// the last counts, except for [WithObserver].
type Option func(*config) error

type config struct {
	setting.Gate // of each partition; its MaxWait and Watcher cover the whole call
	total        ledger.Rules
	totalMaxWait time.Duration // 0 for no limit
	maxWaiters   int           // over both stages and all keys

	// These are zero unless their option was given.
	partitions          int // the most keys, until the constructor fills it in
	totalQueueGiven     bool
	fairShare           bool
	partitioner         func(string) int
	capacityOf, shareOf func(string) int64
}

func (c *config) hasTotal() bool { return c.total.Capacity != 0 }

func newConfig(capacity int64, opts []Option) (*config, error) {
	c := &config{Gate: setting.Defaults(capacity)}
	c.QueueCapacity = defaultQueueCapacity
	if err := setting.Apply(c, opts); err != nil {
		return nil, err
	}
	switch {
	case c.hasTotal():
	case c.fairShare:
		return nil, needsTotal("WithFairShare")
	case c.totalQueueGiven:
		return nil, needsTotal("WithTotalQueueCapacity")
	case c.totalMaxWait != 0:
		return nil, needsTotal("WithTotalMaxWait")
	}
	c.total.MaxBypass, c.total.Gathers, c.total.Shedding = c.MaxBypass, c.Gathers, c.Shedding
	places := plus(max(leastMaxWaiters, times(int64(c.QueueCapacity), fullQueues)), int64(c.total.QueueCapacity))
	c.maxWaiters = int(min(places, permitgate.Unbounded))
	if !c.totalQueueGiven && (c.QueueCapacity > 0 || c.totalMaxWait > 0) {
		c.total.QueueCapacity = permitgate.Unbounded
	}
	return c, setting.AtLeast("capacity", capacity, 1)
}

func needsTotal(name string) error { return setting.Invalid("%s needs WithTotal", name) }

// WithCapacityOf gives the keys of a [NewKeyed] bulkhead capacities of their
// own. An answer of 0 means the default.
//
// The function is asked when a key comes into use, which for a quiet key is on
// every call, and again by [Bulkhead.Refresh]. So it must be quick, and safe for
// concurrent use. It runs on the caller's goroutine with nothing taken or locked.
// A negative answer fails that call with [permitgate.ErrInvalidConfig], and a
// panic reaches the caller; neither changes anything.
func WithCapacityOf(capacityOf func(key string) int64) Option {
	return func(c *config) error {
		if capacityOf == nil {
			return setting.Invalid("WithCapacityOf needs a function, got nil")
		}
		c.capacityOf = capacityOf
		return nil
	}
}

// WithTotal adds a limit of at least 1 over all partitions together. A call
// takes its partition's units first and keeps them while it waits for the
// total's, so a key never has more than its capacity in the shared queue. By
// default only the bound on all waiters limits that queue: see [WithQueueCapacity].
func WithTotal(units int64) Option {
	return func(c *config) error {
		c.total.Capacity = units
		return setting.AtLeast("WithTotal", units, 1)
	}
}

// WithFairShare divides a total that is short max-min fairly. Among waiters of
// the highest priority, free units go to the key that holds the fewest for its
// share, however many callers it has and however long they hold. Nothing is
// revoked, and what one key does not ask for goes to the others. Whatever the
// shares, each waiting key gets one unit before any gets a second.
//
// Lighter callers pass a waiter that does not fit, and units gather for it as they
// do on a [permitgate.Gate].
//
// A nil shareOf makes the shares equal, and is the only one that [New] takes.
// Otherwise it is asked as the function of [WithCapacityOf] is, and 0 means 1.
func WithFairShare(shareOf func(key string) int64) Option {
	return func(c *config) error {
		c.fairShare, c.shareOf = true, shareOf
		return nil
	}
}

// WithTotalMaxWait ends a call with [permitgate.ErrWaitTimeout] once it has
// waited for the total for d, which must be positive. It lets callers wait there
// even if the partitions have a queue capacity of 0: a key over its own limit is
// then refused at once, and the others wait a little.
func WithTotalMaxWait(d time.Duration) Option {
	return func(c *config) error {
		c.totalMaxWait = d
		return setting.Positive("WithTotalMaxWait", d)
	}
}

// WithTotalQueueCapacity limits how many callers may wait for the total. More
// get [permitgate.ErrQueueFull]. Places go by priority and arrival, not by share,
// so busy keys that fill this queue get a quiet one refused.
func WithTotalQueueCapacity(waiters int) Option {
	return func(c *config) error {
		c.total.QueueCapacity, c.totalQueueGiven = waiters, true
		return setting.AtLeast("WithTotalQueueCapacity", waiters, 0)
	}
}

// WithQueueCapacity limits how many callers may wait for each partition. More
// get [permitgate.ErrQueueFull]. The default is 100, and [permitgate.Unbounded]
// lifts the limit. With 0 nobody waits for the total either, unless it has
// [WithTotalMaxWait] or [WithTotalQueueCapacity].
//
// Over all keys and both stages, 10,000 callers may wait, or 100 times this bound if
// that is more, and as many again as [WithTotalQueueCapacity] gives. The last fifth of
// those places is kept for keys with nobody waiting, and for priorities above normal.
func WithQueueCapacity(waiters int) Option {
	return setting.Shared[config](permitgate.WithQueueCapacity(waiters))
}

// WithMaxBypass is [permitgate.WithMaxBypass] for each partition and for the
// total.
func WithMaxBypass(times int) Option { return setting.Shared[config](permitgate.WithMaxBypass(times)) }

// WithMaxWait ends a call with [permitgate.ErrWaitTimeout] once it has waited
// for d, for its partition and the total together. A grant beats the timeout.
// By default only the context ends a wait; d must be positive.
func WithMaxWait(d time.Duration) Option { return setting.Shared[config](permitgate.WithMaxWait(d)) }

// WithShedding is [permitgate.WithShedding] for each partition and for the
// total, each by its own queue. Fair shares still decide which key is next.
func WithShedding() Option { return setting.Shared[config](permitgate.WithShedding()) }

// WithObserver adds an observer, under the rules of [permitgate.Observer]. Each
// acquire or try is one event, whose wait covers the partition and the total.
// Several observers are called in the order given.
func WithObserver(o permitgate.Observer) Option {
	return setting.Shared[config](permitgate.WithObserver(o))
}

// WithTracking is [permitgate.WithTracking]. See [Bulkhead.Holders].
func WithTracking() Option { return setting.Shared[config](permitgate.WithTracking()) }

// WithLongHold is [permitgate.WithLongHold].
func WithLongHold(d time.Duration, report func(permitgate.Holder)) Option {
	return setting.Shared[config](permitgate.WithLongHold(d, report))
}

// WithMaxKeys limits how many keys of a [NewKeyed] bulkhead may be held or
// waited on at once. A call for one more gets [ErrTooManyKeys]; calls for the
// keys in use go on as before. The default is 100,000.
func WithMaxKeys(keys int) Option {
	return func(c *config) error {
		c.partitions = keys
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
