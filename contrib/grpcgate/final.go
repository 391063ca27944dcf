package grpcgate

import (
	"context"
	"slices"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/permitgate/permitgate"
)

// RefuseFinally returns the error for a handler whose own call failed with err, and has
// already been retried. If that is a refusal, it tells the client's retry policy to make no
// further attempt. Then only the hop nearest to the overload retries, where each would
// multiply the attempts of the next.
//
// A refusal is a status of ResourceExhausted or Unavailable, which loses its RetryInfo, or
// a limiter's error to which [Status] gives one of those codes, which becomes that status.
// Nil and any other error are returned as they are. The context must be the handler's.
func RefuseFinally(ctx context.Context, err error) error {
	s, hasStatus := status.FromError(err)
	if !hasStatus {
		s = Status(err)
	}
	// A client's throttle counts each pushback as a failure, so no other error may have one.
	if s.Code() != codes.ResourceExhausted && s.Code() != codes.Unavailable {
		return err
	}
	// It fails only if the client has gone, or there is no server.
	_ = grpc.SetTrailer(ctx, metadata.Pairs(pushbackKey, "-1"))

	final := s.Proto()
	final.Details = slices.DeleteFunc(final.Details, func(d *anypb.Any) bool { return d.MessageIs(&errdetails.RetryInfo{}) })
	if isRefusal(s) && !isRefusal(status.FromProto(final)) { // only its advice showed it for one
		final.Message = permitgate.ErrOverloaded.Error() + ": " + final.Message
	}
	return status.ErrorProto(final)
}
