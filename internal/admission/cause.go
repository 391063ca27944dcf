package admission

import (
	"context"
	"errors"

	"github.com/permitgate/permitgate"
)

// ErrOther is the cause of a refusal that is none of the known ones, such as a
// bulkhead's faulty partitioner.
var ErrOther = errors.New("permitgate: admission failed")

// A reset comes first, as its error also matches its reason, and that can be
// any of the others.
var causes = []error{
	permitgate.ErrReset,
	permitgate.ErrClosed,
	permitgate.ErrOverloaded,
	permitgate.ErrTooHeavy,
	permitgate.ErrInvalidWeight,
	context.Canceled,
	context.DeadlineExceeded,
}

// Cause reduces a refusal to one of a few fixed errors, which can be compared
// with == and whose text is safe to show a client.
func Cause(refusal error) error {
	for _, cause := range causes {
		if errors.Is(refusal, cause) {
			return cause
		}
	}
	return ErrOther
}
