package permitgate

import (
	"time"

	"github.com/permitgate/permitgate/internal/observe"
)

// An Observer is told what a gate does. Any of its functions may be nil, and
// more may be added, so name the fields that you set.
//
// The functions run on the goroutine of the call that they report, so they must
// be quick and safe for concurrent use. They may call the gate. A panic in one
// reaches that caller and leaks no units, and the other observers still get the
// event.
type Observer struct {
	// OnAdmit runs before an acquire or a try returns a permit.
	OnAdmit func(AdmitEvent)
	// OnRefuse runs before an acquire or a try returns an error.
	OnRefuse func(RefuseEvent)
	// OnRelease runs once for each permit released, after its units are back.
	// [Gate.Release] has no permit, and is not reported.
	OnRelease func(ReleaseEvent)
}

// An AdmitEvent reports a permit handed out.
type AdmitEvent struct {
	Weight int64
	Wait   time.Duration // how long the call took
}

// A RefuseEvent reports a call that got no permit, for whatever reason.
type RefuseEvent struct {
	Weight int64
	Wait   time.Duration // how long the call took
	Err    error         // what the call returns
}

// A ReleaseEvent reports a permit returned.
type ReleaseEvent struct {
	Weight int64
	Hold   time.Duration // since the admission
}

// WithObserver adds an observer. Several are called in the order given. Without
// one, an uncontended call never reads the clock.
func WithObserver(o Observer) Option {
	return func(c *config) error {
		c.observers = c.observers.With(observers(o))
		return nil
	}
}

type observers = observe.Set[AdmitEvent, RefuseEvent, ReleaseEvent]

// observe times take, which fills in p, and reports how it ends.
func (g *Gate) observe(p *Permit, weight int64, take func() error) (*Permit, error) {
	p.observed = true
	start := observe.Clock()
	err := take()
	p.admitted = observe.Clock()
	if err != nil {
		g.observers.Refused(RefuseEvent{Weight: weight, Wait: p.admitted - start, Err: err})
		return nil, err
	}
	g.observers.Admitted(AdmitEvent{Weight: weight, Wait: p.admitted - start}, p.Release)
	return p, nil
}
