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
	// ErrTooHeavy is a weight above the capacity, which could never be granted.
	ErrTooHeavy = refusal.ErrTooHeavy
)

// Refusals by the gate's owner.
var (
	// ErrReset is matched by the error of a waiter that [Gate.Reset] failed.
	ErrReset = errors.New("permitgate: gate was reset")
	// ErrClosed means that [Gate.Close] was called.
	ErrClosed = refusal.ErrClosed
)

// Refusals for load.
var (
	// ErrOverloaded is matched by the three errors below, and by a full [Cap]'s.
	ErrOverloaded = refusal.ErrOverloaded
	// ErrUnavailable refuses a try that would have to wait, and every caller of
	// a gate resized to 0.
	ErrUnavailable = refusal.ErrUnavailable
	// ErrQueueFull refuses an acquire that finds no place in the queue.
	ErrQueueFull = refusal.ErrQueueFull
	// ErrWaitTimeout ends a wait that outlasts [WithMaxWait].
	ErrWaitTimeout = refusal.ErrWaitTimeout
)
