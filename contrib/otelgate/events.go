package otelgate

import (
	"context"
	"time"

	"github.com/permitgate/permitgate"
)

// startCounters gives each outcome a series at 0. Without it a backend has
// nothing to subtract from, and the first burst of refusals shows no rate.
func (m *Metrics) startCounters() {
	for _, l := range m.byOutcome {
		m.acquires.Add(context.Background(), 0, l.add...)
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
