package permitgate

import "time"

// An Observer is told what a gate does. Any of its functions may be nil, and
// more may be added, so name the fields that you set.
//
// The functions run on the goroutine of the call that they report, so they must
// be quick and safe for concurrent use. They may call the gate. A panic in one
// reaches that caller, and leaks no units.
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

// WithObserver adds an observer. Several are called in the order given. A gate
// without one never reads the clock.
func WithObserver(o Observer) Option {
	return func(c *config) error {
		c.observers = append(c.observers, o)
		return nil
	}
}

type observers []Observer

var origin = time.Now()

// clock is monotonic, and cheaper to read and to store than a time.Time.
func clock() time.Duration { return time.Since(origin) }

// observe times take, which fills in p, and reports how it ends. It marks p
// first, so that take can be the very call that came here.
func (g *Gate) observe(p *Permit, weight int64, take func() error) (*Permit, error) {
	p.observed = true
	start := clock()
	err := take()
	p.admitted = clock()
	wait := p.admitted - start
	if err != nil {
		g.observers.refused(RefuseEvent{Weight: weight, Wait: wait, Err: err})
		return nil, err
	}

	reported := false
	defer func() {
		if !reported {
			p.Release() // an observer panicked, so the caller will never have p
		}
	}()
	g.observers.admitted(AdmitEvent{Weight: weight, Wait: wait})
	reported = true
	return p, nil
}

func (all observers) admitted(event AdmitEvent) {
	for _, o := range all {
		if o.OnAdmit != nil {
			o.OnAdmit(event)
		}
	}
}

func (all observers) refused(event RefuseEvent) {
	for _, o := range all {
		if o.OnRefuse != nil {
			o.OnRefuse(event)
		}
	}
}

func (all observers) released(event ReleaseEvent) {
	for _, o := range all {
		if o.OnRelease != nil {
			o.OnRelease(event)
		}
	}
}
