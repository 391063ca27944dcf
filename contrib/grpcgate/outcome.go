package grpcgate

import (
	"context"
	"errors"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/permitgate/permitgate"
)

// serverResult judges a handler that has returned. An ended context comes first,
// since the error is then only how the handler gave up.
func serverResult(ctx context.Context, err error) error {
	if ended := ctx.Err(); ended != nil {
		// A client that times out cancels the call, often before the server's timer fires.
		if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < clockSlack {
			return context.DeadlineExceeded
		}
		return ended
	}
	if s, _ := status.FromError(err); s.Code() == codes.ResourceExhausted {
		if _, ofOneKey := detail[*errdetails.QuotaFailure](s); ofOneKey {
			return permitgate.ErrNoResult // or one noisy tenant would shrink everybody's limit
		}
	}
	return clientResult(ctx, err)
}

// clockSlack is how far a server's deadline may lag its client's. gRPC sends the
// time left, so the lag is the time that the call took to arrive.
const clockSlack = 20 * time.Millisecond

func clientResult(_ context.Context, err error) error {
	if errors.Is(err, permitgate.ErrKeyLimit) { // of an inner limiter in this process
		return permitgate.ErrNoResult
	}
	switch s := status.Convert(err); s.Code() {
	case codes.DeadlineExceeded:
		return context.DeadlineExceeded
	case codes.Unavailable:
		return permitgate.ErrOverloaded
	case codes.ResourceExhausted:
		// gRPC has no other code, nor a detail, for a message over a size limit.
		if isTooHeavy(s) || strings.Contains(s.Message(), "larger than max") {
			return permitgate.ErrNoResult
		}
		return permitgate.ErrOverloaded
	default:
		return err
	}
}
