package permitgate

import (
	"cmp"
	"math"
	"time"

	"github.com/permitgate/permitgate/internal/setting"
)

// Unbounded lifts the limit of [WithQueueCapacity] or [WithMaxBypass].
const Unbounded = math.MaxInt

// An Option configures a gate in [New]. If one is given twice the last counts,
// except for [WithObserver].
type Option func(*config) error

type config struct {
	setting.Gate
	regulator *Regulator
}

func configure(capacity int64, opts []Option) (config, error) {
	c := config{Gate: setting.Defaults(capacity)}
	err := cmp.Or(setting.AtLeast("capacity", capacity, 1), setting.Apply(&c, opts))
	if c.Shedding && !c.QueueGiven {
		// A longer burst would be shed anyway, and holders that hang shed nobody.
		c.QueueCapacity = int(64 * min(max(capacity, 16), 1024))
	}
	return c, err
}

// WithQueueCapacity limits how many callers may wait, whatever their weights.
// More get [ErrQueueFull], unless they can take the place of a lower priority, so
// 0 refuses instead of queueing. The default is [Unbounded], except under
// [WithShedding].
func WithQueueCapacity(waiters int) Option {
	return func(c *config) error {
		c.QueueCapacity, c.QueueGiven = waiters, true
		return setting.AtLeast("WithQueueCapacity", waiters, 0)
	}
}

// WithInitialTokens starts the gate with only that many units available. The
// gate withholds the rest until [Gate.Refill] returns them. The default is the
// capacity, and more than that counts as the capacity.
func WithInitialTokens(units int64) Option {
	return func(c *config) error {
		c.Withheld = c.Capacity - min(units, c.Capacity)
		return setting.AtLeast("WithInitialTokens", units, 0)
	}
}

// WithMaxBypass replaces the default way of serving a heavy waiter (see [Gate]) with
// an exact bound. Once that many admissions have passed the first waiter, nobody but
// a higher priority is admitted until it is granted or leaves, however long units
// stand idle. The count starts again for each new first waiter. 0 is strict FIFO
// within a priority. [Unbounded] never idles a unit, and lets light callers starve a
// heavy one.
func WithMaxBypass(times int) Option {
	return func(c *config) error {
		c.MaxBypass, c.Gathers = times, false
		return setting.AtLeast("WithMaxBypass", times, 0)
	}
}

// WithMaxWait ends a wait with [ErrWaitTimeout] after d, which must be
// positive. By default only the context ends a wait.
func WithMaxWait(d time.Duration) Option {
	return func(c *config) error {
		c.MaxWait = d
		return setting.Positive("WithMaxWait", d)
	}
}

// WithShedding keeps waits short under lasting overload, with nothing to tune.
// Bursts queue in order and are all served. Once the queue has stood for about
// ten times as long as a permit is held, the newest waiter of the highest
// priority goes first, and those not served within a few holds get
// [ErrShed]. A call of a request that is under way, as [Begin] marks it, goes
// before the newest. The gate returns to normal when the queue empties.
//
// Unless [WithQueueCapacity] is given, it bounds the queue at 64 times the capacity
// that the gate starts with: at least 1,024 waiters, and at most 65,536. It tells the
// time by the permits that it grants, so while none is released those waiters stay
// until their contexts or [WithMaxWait] end.
func WithShedding() Option {
	return func(c *config) error {
		c.Shedding = true
		return nil
	}
}

// WithMaxWeight makes that many units, at least 1, the heaviest weight, whatever
// the capacity is. It is for a capacity that moves. A caller within it waits
// through any shrink, to 0 included, and a heavier one gets [ErrTooHeavy]. A
// waiter that outweighs the capacity holds up nobody. By default the heaviest
// weight is the capacity of the moment.
func WithMaxWeight(units int64) Option {
	return func(c *config) error {
		c.MaxWeight = units
		return setting.AtLeast("WithMaxWeight", units, 1)
	}
}

// A ResetOption configures one call of [Gate.Reset].
type ResetOption func(*resetConfig) error

type resetConfig struct {
	reason    error
	available int64 // negative leaves the withheld units alone
}

// WithReason makes the error of the failed waiters match reason as well as
// [ErrReset]. A nil reason is no reason.
func WithReason(reason error) ResetOption {
	return func(c *resetConfig) error {
		c.reason = reason
		return nil
	}
}

// WithAvailable leaves that many units available after the reset, or as many
// as are not held if those are fewer. The gate withholds the rest. Units that
// are held now are not withheld, and become available when they are released.
func WithAvailable(units int64) ResetOption {
	return func(c *resetConfig) error {
		c.available = units
		return setting.AtLeast("WithAvailable", units, 0)
	}
}
