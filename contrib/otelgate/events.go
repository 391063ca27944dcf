package otelgate

import (
	"context"
	"time"

	"github.com/permitgate/permitgate"
)

// firstOutcomes is how many outcomes [New] starts. The later ones are left to
// [Metrics.Watch], or a program that just fits the SDK's limit on series would
// overflow it on an upgrade.
const firstOutcomes = 14

// startCounters gives each outcome a series at 0. Without it a backend has
// nothing to subtract from, and the first burst of refusals shows no rate.
func (m *Metrics) startCounters(outcomes []string) {
	for _, outcome := range outcomes {
		m.acquires.Add(context.Background(), 0, m.byOutcome[outcome].add...)
	}
}

// Observer returns what records outcomes, waits and holds. Pass it to the
// limiter's WithObserver option, or to telemetry.Observe if it has none.
func (m *Metrics) Observer() permitgate.Observer {
	return permitgate.Observer{
		OnAdmit:   func(e permitgate.AdmitEvent) { m.ended(e.Wait, nil) },
		OnRefuse:  func(e permitgate.RefuseEvent) { m.ended(e.Wait, e.Err) },
		OnRelease: func(e permitgate.ReleaseEvent) { m.held(e.Hold) },
	}
}

func (m *Metrics) ended(wait time.Duration, err error) {
	l := m.byOutcome[permitgate.OutcomeOf(err)]
	m.acquires.Add(context.Background(), 1, l.add...)
	m.wait.Record(context.Background(), wait.Seconds(), l.record...)
}

func (m *Metrics) held(d time.Duration) {
	m.hold.Record(context.Background(), d.Seconds(), m.named.record...)
}

// DoCap is like [permitgate.Cap.Do], and records the outcome of the admission
// and how long fn held the slot, as a cap takes no observer. To use the cap as a
// [permitgate.Limiter], wrap it with telemetry.Observe instead.
func (m *Metrics) DoCap(c *permitgate.Cap, fn func() error) error {
	err := c.Admit()
	m.acquires.Add(context.Background(), 1, m.byOutcome[permitgate.OutcomeOf(err)].add...)
	if err != nil {
		return err
	}
	defer func(admitted time.Time) {
		c.Release()
		m.held(time.Since(admitted))
	}(time.Now())
	return fn()
}
