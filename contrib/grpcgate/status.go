package grpcgate

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/admission"
)

// Status returns the status for an error of a gate or a bulkhead:
//
//   - ResourceExhausted for overload, and for a weight above the capacity
//   - Unavailable for a reset (whatever its reason) and a close
//   - Canceled or DeadlineExceeded for an ended context
//   - Internal for an invalid weight, and for anything else
//
// Its message is one of a few fixed texts, so the reason of a reset never
// reaches a client.
func Status(err error) *status.Status {
	cause, code := admission.Cause(err), codes.Internal
	switch cause {
	case permitgate.ErrOverloaded, permitgate.ErrTooHeavy:
		code = codes.ResourceExhausted
	case permitgate.ErrReset, permitgate.ErrClosed:
		code = codes.Unavailable
	case context.Canceled, context.DeadlineExceeded:
		return status.FromContextError(cause)
	}
	return status.New(code, cause.Error())
}
