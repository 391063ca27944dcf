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
	// OnRelease runs once for each permit released, after its units are back. Its
	// weight is the one admitted, also after [Permit.Shrink], so that the two balance.
	// [Gate.Release] has no permit, and is not reported.
	OnRelease func(ReleaseEvent)
}

// An AdmitEvent reports a permit handed out. Like the other events it may gain
// fields, and has a Key and a Priority only for a call that gave them, or that
// has the priority of [Begin].
type AdmitEvent struct {
	Weight   int64
	Wait     time.Duration // how long the call took; 0 if there was room at once
	Key      string
	Priority Priority
}

// A RefuseEvent reports a call that got no permit, for whatever reason.
// Fields may be added, so name those that you set.
type RefuseEvent struct {
	Weight   int64
	Wait     time.Duration // how long the call took
	Err      error         // what the call returns; [OutcomeOf] names it
	Key      string
	Priority Priority
	Route    string
	// DryRun is set if the call went ahead all the same, since it came through a [DryRun].
	// The other fields then say how it would have ended.
	DryRun bool
}

// A ReleaseEvent reports a permit returned. Fields may be added, so name those
// that you set.
type ReleaseEvent struct {
	Weight   int64
	Hold     time.Duration // since the admission
	Key      string
	Priority Priority
}

// WithObserver adds an observer. Several are called in the order given. Without
// one, an uncontended call never reads the clock.
func WithObserver(o Observer) Option {
	return func(c *config) error {
		if o.OnAdmit != nil {
			c.Watch().OnAdmit(func(c observe.Call, wait time.Duration) {
				o.OnAdmit(AdmitEvent{c.Weight, wait, c.Key, Priority(c.Priority)})
			})
		}
		if o.OnRefuse != nil {
			c.Watch().OnRefuse(func(c observe.Call, r observe.Refusal) {
				o.OnRefuse(RefuseEvent{c.Weight, r.Wait, r.Err, c.Key, Priority(c.Priority), r.Route, r.DryRun})
			})
		}
		if o.OnRelease != nil {
			c.Watch().OnRelease(func(c observe.Call, hold time.Duration) {
				o.OnRelease(ReleaseEvent{c.Weight, hold, c.Key, Priority(c.Priority)})
			})
		}
		return nil
	}
}

func (r *Request) call() observe.Call {
	return observe.Call{Weight: r.Weight, Key: r.Key, Priority: int8(r.Priority)}
}
