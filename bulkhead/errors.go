package bulkhead

import (
	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/refusal"
)

// ErrTooManyKeys refuses a new key while as many are in use as [WithMaxKeys]
// allows. It matches [permitgate.ErrOverloaded].
var ErrTooManyKeys = refusal.ErrTooManyKeys

// A keyLimitError is a partition's refusal for load, as callers get it.
type keyLimitError struct{ cause error }

func (e *keyLimitError) Error() string        { return e.cause.Error() + ", at the key's own limit" }
func (e *keyLimitError) Unwrap() error        { return e.cause }
func (e *keyLimitError) Is(target error) bool { return target == permitgate.ErrKeyLimit }

// keyLimitErrors are made once, so that a refusal allocates nothing.
var keyLimitErrors = [...]keyLimitError{
	{permitgate.ErrQueueFull}, {permitgate.ErrWaitTimeout}, {permitgate.ErrShed}, {permitgate.ErrUnavailable},
}

// atKey returns what the caller gets for an error from its own partition.
func atKey(err error) error {
	for i := range keyLimitErrors {
		if err == keyLimitErrors[i].cause {
			return &keyLimitErrors[i]
		}
	}
	return err
}
