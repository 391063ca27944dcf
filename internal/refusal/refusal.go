// Package refusal defines the errors that limiters refuse with. The public packages
// export and document them.
package refusal

import (
	"errors"
	"fmt"
)

// The errors that end an acquire without a permit.
var (
	ErrInvalidWeight = errors.New("permitgate: invalid weight")
	ErrTooHeavy      = errors.New("permitgate: weight exceeds capacity")
	ErrClosed        = errors.New("permitgate: gate is closed")
	ErrOverloaded    = errors.New("permitgate: overloaded")
	ErrUnavailable   = fmt.Errorf("%w: no units available", ErrOverloaded)
	ErrQueueFull     = fmt.Errorf("%w: queue is full", ErrOverloaded)
	ErrWaitTimeout   = fmt.Errorf("%w: max wait ran out", ErrOverloaded)
	ErrKeyLimit      = fmt.Errorf("%w: the key is at its own limit", ErrOverloaded)
	ErrTooManyKeys   = fmt.Errorf("%w: too many keys in use", ErrOverloaded)
	ErrDuplicateID   = errors.New("twopc: transaction id already has a slot")

	// ErrMoved tells a limiter with several gates to ask at another. No user sees it.
	ErrMoved = errors.New("permitgate: moved to another gate")

	ErrShed   error = &special{ErrWaitTimeout, "permitgate: overloaded: shed from a standing queue"}
	ErrShrunk error = &special{ErrTooHeavy, ErrTooHeavy.Error() + " after a shrink"}
)

// A special error is one case of a general one, with a message of its own.
type special struct {
	general error
	message string
}

func (e *special) Error() string { return e.message }
func (e *special) Unwrap() error { return e.general }

// InvalidWeight returns an error that matches ErrInvalidWeight and gives the weight.
func InvalidWeight(weight int64) error {
	return fmt.Errorf("%w: must be at least 1, got %d", ErrInvalidWeight, weight)
}

// TooHeavy returns an error that matches ErrTooHeavy and gives both numbers.
func TooHeavy(weight, capacity int64) error {
	return fmt.Errorf("%w: weight %d, capacity %d", ErrTooHeavy, weight, capacity)
}

// Shrunk is TooHeavy for a caller that already waited. It also matches ErrShrunk.
func Shrunk(weight, capacity int64) error {
	return &special{ErrShrunk, TooHeavy(weight, capacity).Error()}
}
