package otelgate

import (
	"context"
	"errors"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
	"github.com/permitgate/permitgate/twopc"
)

// outcomes is searched in order, and the last is for whatever is left.
var outcomes = [...]struct {
	name string
	err  error
}{
	{"admitted", nil},
	{"reset", permitgate.ErrReset}, // first, since its reason may match any other
	{"unavailable", permitgate.ErrUnavailable},
	{"queue_full", permitgate.ErrQueueFull},
	{"wait_timeout", permitgate.ErrWaitTimeout},
	{"limit_exceeded", permitgate.ErrLimitExceeded},
	{"too_many_keys", bulkhead.ErrTooManyKeys},
	{"canceled", context.Canceled},
	{"deadline_exceeded", context.DeadlineExceeded},
	{"closed", permitgate.ErrClosed},
	{"too_heavy", permitgate.ErrTooHeavy},
	{"invalid_weight", permitgate.ErrInvalidWeight},
	{"duplicate_id", twopc.ErrDuplicateID},
	{name: "other"},
}

func outcomeOf(err error) int {
	for i, o := range outcomes {
		if errors.Is(err, o.err) {
			return i
		}
	}
	return len(outcomes) - 1
}

// startCounters gives every outcome a series at 0. Without it a backend has
// nothing to subtract from, and the first burst of refusals shows no rate.
func (m *Metrics) startCounters() {
	for _, l := range m.byOutcome {
		m.acquires.Add(context.Background(), 0, l.add...)
	}
}

// Observer returns what records outcomes, waits and holds. Pass it to the
// WithObserver option of a gate, a budget, a bulkhead or a backpressure gate.
func (m *Metrics) Observer() permitgate.Observer {
	return permitgate.Observer{
		OnAdmit:   func(e permitgate.AdmitEvent) { m.ended(e.Wait, nil) },
		OnRefuse:  func(e permitgate.RefuseEvent) { m.ended(e.Wait, e.Err) },
		OnRelease: func(e permitgate.ReleaseEvent) { m.held(e.Hold) },
	}
}

func (m *Metrics) ended(wait time.Duration, err error) {
	l := &m.byOutcome[outcomeOf(err)]
	m.acquires.Add(context.Background(), 1, l.add...)
	m.wait.Record(context.Background(), wait.Seconds(), l.record...)
}

func (m *Metrics) held(d time.Duration) {
	m.hold.Record(context.Background(), d.Seconds(), m.named.record...)
}

// DoCap is like [permitgate.Cap.Do], and records the outcome of the admission
// and how long fn held the slot, as a cap takes no observer. For a slot that
// outlives a call, use a [twopc.Budget], which does.
func (m *Metrics) DoCap(c *permitgate.Cap, fn func() error) error {
	err := c.Admit()
	m.acquires.Add(context.Background(), 1, m.byOutcome[outcomeOf(err)].add...)
	if err != nil {
		return err
	}
	defer func(admitted time.Time) {
		c.Release()
		m.held(time.Since(admitted))
	}(time.Now())
	return fn()
}
