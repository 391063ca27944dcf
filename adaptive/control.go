package adaptive

import (
	"context"
	"time"

	"github.com/permitgate/permitgate"
)

// A Snapshot is the state of a limiter's gate, with the limit and why it last
// moved. Capacity follows Limit. Fields may be added.
type Snapshot struct {
	permitgate.Snapshot
	Limit  int64
	Reason Reason
}

// Snapshot never blocks.
func (l *Limiter) Snapshot() Snapshot {
	v := l.verdict.Load()
	return Snapshot{l.gate.Snapshot(), v.limit, v.reason}
}

// Levels makes the limiter a [permitgate.Leveler]. Its Capacity is the limit.
func (l *Limiter) Levels() permitgate.Levels {
	levels, v := l.gate.Levels(), l.verdict.Load()
	levels.Capacity, levels.Reason = v.limit, string(v.reason)
	return levels
}

// Learns makes the limiter a [permitgate.Learner], and is true.
func (l *Limiter) Learns() bool { return true }

// MaxWait returns what [WithMaxWait] gave, or 0.
func (l *Limiter) MaxWait() time.Duration { return l.gate.MaxWait() }

// Holders is like [permitgate.Gate.Holders], and needs [WithTracking].
func (l *Limiter) Holders() []permitgate.Holder { return l.gate.Holders() }

// Close is like [permitgate.Gate.Close], and is never required.
func (l *Limiter) Close() { l.gate.Close() }

// Drain is like [permitgate.Gate.Drain].
func (l *Limiter) Drain(ctx context.Context) error { return l.gate.Drain(ctx) }
