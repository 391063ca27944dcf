package call

import (
	"context"
	"errors"
	"fmt"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/model"
)

// ErrReason is the reason given to every reset.
var ErrReason = errors.New("the reason for the reset")

// ErrRefusal is the error of a gate whose limits have a refusal.
var ErrRefusal = errors.New("the limits refuse it")

// A Reply is what a call returned, in the model's terms.
type Reply struct {
	Result   model.Result
	Freed    int64
	Snapshot model.Snapshot
	Backlog  [2]int64 // the units, and the heaviest
	Shrunk   bool     // it is TooHeavy, and matches ErrShrunk
	Fault    string   // says what is wrong with a reply that no rule allows
}

// Expect returns the reply of a call that had that outcome, and left the model
// as g.
func (op Op) Expect(g model.Gate, out model.Outcome) Reply {
	want := Reply{Result: out.Result, Freed: out.Freed}
	switch op.Verb {
	case Snapshot:
		want.Snapshot = g.Snapshot()
	case Backlog:
		want.Backlog[0], want.Backlog[1] = g.Backlog()
	}
	return want
}

func (r Reply) String() string {
	switch {
	case r.Fault != "":
		return r.Fault
	case r.Snapshot != model.Snapshot{}:
		return Describe(r.Snapshot)
	case r.Backlog != [2]int64{}:
		return fmt.Sprintf("%d units, the heaviest %d", r.Backlog[0], r.Backlog[1])
	case r.Shrunk:
		return "too heavy, after a shrink"
	case r.Freed != 0:
		return fmt.Sprint("freed ", r.Freed)
	}
	return r.Result.String()
}

// Describe prints a snapshot briefly, and so that no two look alike.
func Describe(s model.Snapshot) string {
	text := fmt.Sprintf("capacity %d, available %d, active %d, withheld %d, pending %d", s.Capacity, s.Available, s.Active, s.Withheld, s.Pending)
	if s.QueueCapacity != model.Unbounded {
		text += fmt.Sprint(" of ", s.QueueCapacity)
	}
	if s.Closed {
		text += ", closed"
	}
	return text
}

var failures = []struct {
	result   model.Result
	err      error
	overload bool
}{
	{model.InvalidConfig, permitgate.ErrInvalidConfig, false},
	{model.InvalidWeight, permitgate.ErrInvalidWeight, false},
	{model.TooHeavy, permitgate.ErrTooHeavy, false},
	{model.Unavailable, permitgate.ErrUnavailable, true},
	{model.QueueFull, permitgate.ErrQueueFull, true},
	{model.Shed, permitgate.ErrShed, true},
	{model.WaitTimeout, permitgate.ErrWaitTimeout, true},
	{model.Reset, permitgate.ErrReset, false},
	{model.Closed, permitgate.ErrClosed, false},
	{model.Refused, ErrRefusal, false},
}

// Classify names the error of a call that was made with ctx.
func Classify(ctx context.Context, err error) Reply {
	switch err {
	case nil:
		return Reply{}
	case ctx.Err(): // unwrapped, and not the cause
		return Reply{Result: model.ContextDone}
	}
	for _, f := range failures {
		switch {
		case !errors.Is(err, f.err):
		case errors.Is(err, permitgate.ErrOverloaded) != f.overload:
			return Reply{Fault: fmt.Sprintf("%q, which is wrong about matching ErrOverloaded", err)}
		case f.result == model.Reset && !errors.Is(err, ErrReason):
			return Reply{Fault: fmt.Sprintf("%q, which does not match the reset's reason", err)}
		case f.result == model.Shed && !errors.Is(err, permitgate.ErrWaitTimeout):
			return Reply{Fault: fmt.Sprintf("%q, which does not match ErrWaitTimeout", err)}
		default:
			return Reply{Result: f.result, Shrunk: errors.Is(err, permitgate.ErrShrunk)}
		}
	}
	return Reply{Fault: fmt.Sprintf("%q, which is neither an error of package permitgate nor ctx.Err()", err)}
}

// Admission is [Classify] for an acquire or a try.
func Admission(ctx context.Context, release func(), err error) Reply {
	if (release == nil) == (err == nil) {
		return Reply{Fault: fmt.Sprintf("both or neither of a permit and an error (%v)", err)}
	}
	return Classify(ctx, err)
}
