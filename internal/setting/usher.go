package setting

import (
	"context"
	"time"

	"github.com/permitgate/permitgate/internal/fair"
	"github.com/permitgate/permitgate/internal/ledger"
)

// An Usher takes a gate's units for its callers, on their goroutines. It is how a limiter
// that has several gates hears of waits as they begin, and gives each waiter a turn.
// Keys take turns in the queue of a gate that has one (rule 26).
type Usher interface {
	// Acquire takes the caller's units from the queue, or else holds nothing. The weight is
	// at least 1, and ctx was live a moment ago. Observers do not hear of refusal.ErrMoved.
	Acquire(ctx context.Context, c Caller, q Queue) (wait time.Duration, err error)
	// Screen returns the error that Acquire is sure to give, beyond the queue's own.
	Screen(c Caller) error
	// Returned runs after units that Acquire took have gone back to the queue.
	Returned(units int64)
}

// A Caller is a permitgate.Request, which this package cannot import.
type Caller struct {
	Weight     int64
	Key, Route string
	Priority   int8
	Age        ledger.Age // the usher fills it in, if the caller finds no room
}

// A Queue is a gate's engine.
type Queue interface {
	FastAcquire(weight int64) bool
	TryAcquireAt(weight int64, priority int8) error
	AcquireInTurn(ctx context.Context, weight int64, priority int8, turn fair.Turn) error
	Release(weight int64) bool
}
