package backpressure

import (
	"time"

	"github.com/permitgate/permitgate"
)

// observers are not given to the inner gate, which would report an acquire that
// has to wait as a refused try too, and would miss refusals and releases.
type observers []permitgate.Observer

var origin = time.Now()

// now leaves the clock alone if nobody is watching.
func (all observers) now() time.Duration {
	if all == nil {
		return 0
	}
	return time.Since(origin)
}

// conclude turns the outcome of a call into its results.
func (g *Gate) conclude(p *Permit, weight int64, start time.Duration, err error) (*Permit, error) {
	p.gate, p.weight = g, weight
	if g.observers != nil {
		p.admitted = g.observers.now()
		g.observers.report(p, p.admitted-start, err)
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

func (all observers) report(p *Permit, wait time.Duration, err error) {
	atRisk := err == nil
	defer func() {
		if atRisk {
			p.Release() // an observer panicked, so the caller will never have p
		}
	}()
	for _, o := range all {
		switch {
		case err == nil && o.OnAdmit != nil:
			o.OnAdmit(permitgate.AdmitEvent{Weight: p.weight, Wait: wait})
		case err != nil && o.OnRefuse != nil:
			o.OnRefuse(permitgate.RefuseEvent{Weight: p.weight, Wait: wait, Err: err})
		}
	}
	atRisk = false
}
