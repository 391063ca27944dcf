package backpressure

import (
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/observe"
)

// observers are not given to the inner gate, which would report an acquire that
// has to wait as a refused try too, and would miss refusals and releases.
type observers = observe.Set[permitgate.AdmitEvent, permitgate.RefuseEvent, permitgate.ReleaseEvent]

// now leaves the clock alone if nobody is watching.
func (g *Gate) now() time.Duration {
	if g.observers == nil {
		return 0
	}
	return observe.Clock()
}

// conclude turns the outcome of a call into its results, and reports it.
func (g *Gate) conclude(p *Permit, weight int64, start time.Duration, err error) (*Permit, error) {
	end := g.now()
	if err != nil {
		if g.observers != nil {
			g.observers.Refused(permitgate.RefuseEvent{Weight: weight, Wait: end - start, Err: err})
		}
		return nil, err
	}
	p.gate, p.weight, p.admitted = g, weight, end
	if g.observers != nil {
		g.observers.Admitted(permitgate.AdmitEvent{Weight: weight, Wait: end - start}, p.Release)
	}
	return p, nil
}
