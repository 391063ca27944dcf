package permitgate

import (
	"errors"
	"fmt"
)

// CodeLimitExceeded is in the message of every [LimitError], so that operators
// can alert on one string for both an overload and a bad capacity.
const CodeLimitExceeded = "TWOPC_OUTSTANDING_LIMIT_EXCEEDED"

// ErrLimitExceeded is matched by every [LimitError].
var ErrLimitExceeded = errors.New("permitgate: " + CodeLimitExceeded)

// A LimitError is a cap's overload, which also matches [ErrOverloaded], or a
// bad capacity, which also matches [ErrInvalidConfig]. A cap returns the same
// value for every overload, so treat it as read-only. Its Outstanding is then the
// capacity, also for a weight that found a few slots free.
type LimitError struct {
	Capacity    int64
	Outstanding int64  // 0 for a bad capacity
	Input       string // the text that ParseCap refused
}

// Error gives the code and the numbers or the text at fault.
func (e *LimitError) Error() string {
	switch {
	case e.Outstanding > 0:
		return fmt.Sprintf("%v: %d outstanding, capacity %d", ErrLimitExceeded, e.Outstanding, e.Capacity)
	case e.Input != "":
		return fmt.Sprintf("%v: capacity must be a positive 64-bit decimal integer, got %q", ErrLimitExceeded, e.Input)
	}
	return fmt.Sprintf("%v: capacity must be at least 1, got %d", ErrLimitExceeded, e.Capacity)
}

// Is makes [errors.Is] match [ErrLimitExceeded], and the kind of failure.
func (e *LimitError) Is(target error) bool {
	if e.Outstanding > 0 {
		return target == ErrLimitExceeded || target == ErrOverloaded
	}
	return target == ErrLimitExceeded || target == ErrInvalidConfig
}
