package grpcgate

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/permitgate/permitgate"
)

// A reset comes first, as its error also matches its reason, and that can be
// any of the others.
var refusals = [...]struct {
	cause error
	code  codes.Code
}{
	{permitgate.ErrReset, codes.Unavailable},
	{permitgate.ErrClosed, codes.Unavailable},
	{permitgate.ErrOverloaded, codes.ResourceExhausted},
	{permitgate.ErrTooHeavy, codes.ResourceExhausted},
	{permitgate.ErrInvalidWeight, codes.Internal},
	{context.Canceled, codes.Canceled},
	{context.DeadlineExceeded, codes.DeadlineExceeded},
}

// Status returns the status for an error of a gate or a bulkhead:
//
//   - ResourceExhausted for overload, and for a weight above the capacity
//   - Unavailable for a reset (whatever its reason) and a close
//   - Canceled or DeadlineExceeded for an ended context
//   - Internal for an invalid weight, and for anything else
//   - OK for nil
//
// Its message is one of a few fixed texts, so the reason of a reset never
// reaches a client.
func Status(err error) *status.Status {
	if err == nil {
		return status.New(codes.OK, "")
	}
	for _, r := range refusals {
		if errors.Is(err, r.cause) {
			return status.New(r.code, r.cause.Error())
		}
	}
	return status.New(codes.Internal, "permitgate: admission failed")
}
