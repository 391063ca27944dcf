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

// startDryRun gives each outcome of a dry run a series at 0. It runs only at the first sign of
// a dry run, since most limiters never have one.
func (m *Metrics) startDryRun() {
	for outcome, l := range m.byOutcome {
		if outcome != permitgate.OutcomeOf(nil) {
			m.dryRun.Add(context.Background(), 0, l.add...)
		}
	}
}

// Observer returns what records outcomes, waits and holds. Pass it to the
// limiter's WithObserver option, or to telemetry.Observe if it has none.
func (m *Metrics) Observer() permitgate.Observer {
	return permitgate.Observer{
		OnAdmit:   func(e permitgate.AdmitEvent) { m.ended(e.Wait, nil) },
		OnRefuse:  m.refused,
		OnRelease: func(e permitgate.ReleaseEvent) { m.held(e.Hold) },
	}
}

// refused keeps a dry run's refusals out of the series that alerts read.
func (m *Metrics) refused(e permitgate.RefuseEvent) {
	if m.mostRefused != nil {
		m.mostRefused.Add(e)
	}
	if e.DryRun {
		m.dryRunSeen.Do(m.startDryRun)
		m.dryRun.Add(context.Background(), 1, m.byOutcome[permitgate.OutcomeOf(e.Err)].add...)
	} else {
		m.ended(e.Wait, e.Err)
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
