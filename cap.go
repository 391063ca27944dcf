package permitgate

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/permitgate/permitgate/fastpath"
)

// DefaultCap is the capacity that [ParseCap] gives blank text.
const DefaultCap = 256

// A Cap counts outstanding work, such as prepared transactions, and refuses
// what would exceed its capacity. It never queues, since work that waits while
// it holds locks turns a short overload into a long one. Make one with [NewCap]
// or [ParseCap], and do not copy it.
type Cap struct {
	outstanding fastpath.Word // never sealed
	capacity    int64
	overload    error
}

// NewCap returns a cap with that many slots. A capacity below 1 gives a
// [*LimitError].
func NewCap(capacity int64) (*Cap, error) {
	if capacity < 1 {
		return nil, &LimitError{Capacity: capacity}
	}
	return &Cap{capacity: capacity, overload: &LimitError{Capacity: capacity, Outstanding: capacity}}, nil
}

// ParseCap returns a cap for a value from an environment variable, a flag or a
// file: a positive decimal integer, with white space around it ignored. Blank
// text gives [DefaultCap]. Anything else gives a [*LimitError] that quotes it.
func ParseCap(text string) (*Cap, error) {
	digits := strings.TrimSpace(text)
	if digits == "" {
		return NewCap(DefaultCap)
	}
	capacity, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return nil, &LimitError{Input: text}
	}
	if capacity < 1 {
		return nil, &LimitError{Capacity: capacity, Input: text}
	}
	return NewCap(capacity)
}

// Admit takes a slot, or returns a [*LimitError] if all are taken.
func (c *Cap) Admit() error {
	for {
		n := c.outstanding.Load()
		if n == c.capacity {
			return c.overload
		}
		if c.outstanding.CompareAndSwap(n, n+1) {
			return nil
		}
	}
}

// Release returns a slot, and does nothing if none is taken.
//
// A cap does not know who holds its slots, so a second Release for one Admit
// frees someone else's. To rule that out use [Cap.Do], or a [Gate] with a queue
// capacity of 0, whose permits release only once.
func (c *Cap) Release() {
	for {
		n := c.outstanding.Load()
		if n == 0 || c.outstanding.CompareAndSwap(n, n-1) {
			return
		}
	}
}

// Do runs fn while it holds a slot, and returns its error. It releases the slot
// when fn returns, panics or exits its goroutine. If [Cap.Admit] fails, Do
// returns that error without running fn.
func (c *Cap) Do(fn func() error) error {
	if err := c.Admit(); err != nil {
		return err
	}
	defer c.Release()
	return fn()
}

// Snapshot returns the number of slots taken.
func (c *Cap) Snapshot() int64 {
	return c.outstanding.Load()
}

// Capacity returns the number of slots.
func (c *Cap) Capacity() int64 { return c.capacity }

// CodeLimitExceeded is in the message of every [LimitError], so that operators
// can alert on one string for both an overload and a bad capacity.
const CodeLimitExceeded = "TWOPC_OUTSTANDING_LIMIT_EXCEEDED"

// ErrLimitExceeded is matched by every [LimitError].
var ErrLimitExceeded = errors.New("permitgate: " + CodeLimitExceeded)

// A LimitError is a cap's overload, which also matches [ErrOverloaded], or a
// bad capacity, which also matches [ErrInvalidConfig]. A cap returns the same
// value for every overload, so treat it as read-only.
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
