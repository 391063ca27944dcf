// Package refusal defines the errors that the engine returns. The root package
// exports and documents them.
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
)

// InvalidWeight returns an error that matches ErrInvalidWeight and gives the weight.
func InvalidWeight(weight int64) error {
	return fmt.Errorf("%w: must be at least 1, got %d", ErrInvalidWeight, weight)
}

// TooHeavy returns an error that matches ErrTooHeavy and gives both numbers.
func TooHeavy(weight, capacity int64) error {
	return fmt.Errorf("%w: weight %d, capacity %d", ErrTooHeavy, weight, capacity)
}
