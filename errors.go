package permitgate

import (
	"errors"

	"github.com/permitgate/permitgate/internal/refusal"
	"github.com/permitgate/permitgate/internal/setting"
)

// Mistakes of the caller's. The errors returned match these and give the value.
var (
	// ErrInvalidConfig is a capacity or an option that is out of range.
	ErrInvalidConfig = setting.ErrInvalid
	// ErrInvalidWeight is a weight below 1.
	ErrInvalidWeight = refusal.ErrInvalidWeight
	// ErrTooHeavy is a weight above the capacity or [WithMaxWeight], which could
	// never be granted.
	ErrTooHeavy = refusal.ErrTooHeavy
)

// ErrNoResult is the result of work that says nothing about the load: it
// panicked, or gave its units back before it ended. See [Grant.Finish].
var ErrNoResult = errors.New("permitgate: released without a result")

// Refusals by the gate's owner.
var (
	// ErrReset is matched by the error of a waiter that [Gate.Reset] failed.
	ErrReset = errors.New("permitgate: gate was reset")
	// ErrClosed means that [Gate.Close] was called.
	ErrClosed = refusal.ErrClosed
	// ErrShrunk is matched by the error of a waiter that [Gate.Resize] left too
	// heavy. It matches [ErrTooHeavy], but the caller made no mistake.
	ErrShrunk = refusal.ErrShrunk
)

// Refusals for load.
var (
	// ErrOverloaded is matched by the errors below, and by a full [Cap]'s.
	ErrOverloaded = refusal.ErrOverloaded
	// ErrUnavailable refuses a try that would have to wait, and every caller of
	// a gate resized to 0.
	ErrUnavailable = refusal.ErrUnavailable
	// ErrQueueFull refuses an acquire that finds no place in the queue, or that
	// loses its place to a higher priority.
	ErrQueueFull = refusal.ErrQueueFull
	// ErrWaitTimeout ends a wait that outlasts [WithMaxWait].
	ErrWaitTimeout = refusal.ErrWaitTimeout
	// ErrShed ends a wait early under [WithShedding]. It matches [ErrWaitTimeout].
	ErrShed = refusal.ErrShed
	// ErrKeyLimit is matched, beside one of the errors above, when a [Limiter]
	// refuses a request for the load of its own key and not for everyone's.
	ErrKeyLimit = refusal.ErrKeyLimit
)
