package etcdgate

import (
	"fmt"
	"time"

	"github.com/permitgate/permitgate"
)

// An Option configures a member in [Join]. If one is given twice the last counts,
// except that the options of [WithGate] add up.
type Option func(*config) error

type config struct {
	ttl      time.Duration
	fallback int64 // 0 for none
	onShare  func(int64)
	gate     []permitgate.Option
}

func configure(opts []Option) (config, error) {
	c := config{ttl: 10 * time.Second}
	for i, opt := range opts {
		if opt == nil {
			return c, invalid("option %d is nil", i+1)
		}
		if err := opt(&c); err != nil {
			return c, err
		}
	}
	return c, nil
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", permitgate.ErrInvalidConfig, fmt.Sprintf(format, args...))
}

func atLeastOne(name string, value int64) error {
	if value < 1 {
		return invalid("%s must be at least 1, got %d", name, value)
	}
	return nil
}

// WithTTL sets the TTL of the member's lease: how long a dead member keeps its
// share. An outage of up to a third of it costs nothing. The default is 10 s.
//
// It is rounded up to whole seconds, and etcd raises it to its own minimum, which
// is 2 s by default.
func WithTTL(d time.Duration) Option {
	const longest = 365 * 24 * time.Hour
	return func(c *config) error {
		if d <= 0 || d > longest {
			return invalid("WithTTL must be positive and at most %v, got %v", longest, d)
		}
		c.ttl = (d + time.Second - 1).Truncate(time.Second)
		return nil
	}
}

// WithFallbackShare prefers availability to the limit. A member that is cut off
// cancels no work, and admits up to that many units until it has rejoined. The
// others divide the whole limit meanwhile, so the total can exceed it. A caller
// that outweighs those units is refused in the end, as [Member.Enter] says.
func WithFallbackShare(units int64) Option {
	return func(c *config) error {
		c.fallback = units
		return atLeastOne("WithFallbackShare", units)
	}
}

// WithOnShare calls f with the member's first share and after each change, so
// that a connection pool can follow. The last call is with 0, as the member leaves.
//
// Calls come one at a time from a goroutine of their own, and the member does not
// wait for them: a slow f skips to the latest share. f may call the member. A
// panic in f is logged with log/slog, and later changes are still reported.
func WithOnShare(f func(share int64)) Option {
	return func(c *config) error {
		if c.onShare = f; f == nil {
			return invalid("WithOnShare needs a function, got nil")
		}
		return nil
	}
}

// WithGate configures the member's local gate: its queue, its max wait, shedding
// and observers. By default callers wait without limit. permitgate.WithInitialTokens
// and permitgate.WithRegulator have no effect.
func WithGate(opts ...permitgate.Option) Option {
	return func(c *config) error {
		c.gate = append(c.gate, opts...)
		return nil
	}
}

// WithFairShare divides the member's share fairly among the keys of its callers' requests,
// weighed by shareOf, or equally if that is nil. See [permitgate.WithFairShare]. Members
// do not hear of each other's keys.
func WithFairShare(shareOf func(key string) int64) Option {
	return WithGate(permitgate.WithFairShare(shareOf))
}

// WithTracking records who holds this member's units, for [Member.Holders]. See
// [permitgate.WithTracking].
func WithTracking() Option { return WithGate(permitgate.WithTracking()) }

// WithLongHold reports each hold that outlasts d. See [permitgate.WithLongHold].
func WithLongHold(d time.Duration, report func(permitgate.Holder)) Option {
	return WithGate(permitgate.WithLongHold(d, report))
}
