package grpcgate

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/permitgate/permitgate"
)

// spread, in place of a fixed delay, gives each refusal a delay of its own between
// these two. Clients that were refused together then do not come back together.
const (
	spread        time.Duration = -1
	shortestDelay               = 100 * time.Millisecond
	longestDelay                = time.Second
)

// The first cause that matches counts. A reset's error also matches its reason,
// which can be any of the others.
var refusals = [...]struct {
	cause error
	code  codes.Code
}{
	{permitgate.ErrReset, codes.Unavailable},
	{permitgate.ErrClosed, codes.Unavailable},
	{permitgate.ErrShrunk, codes.Unavailable},
	{permitgate.ErrKeyLimit, codes.ResourceExhausted},
	{permitgate.ErrOverloaded, codes.ResourceExhausted},
	{permitgate.ErrTooHeavy, codes.ResourceExhausted},
	{permitgate.ErrInvalidWeight, codes.Internal},
	{context.Canceled, codes.Canceled},
	{context.DeadlineExceeded, codes.DeadlineExceeded},
}

// Status returns the status for a limiter's error:
//
//   - ResourceExhausted with RetryInfo for overload, and with QuotaFailure too if
//     it is a key's own limit
//   - ResourceExhausted for a weight above the capacity
//   - Unavailable for a shrink, a reset (whatever its reason) and a close
//   - Canceled or DeadlineExceeded for an ended context
//   - Internal for an invalid weight, and for anything else
//   - OK for nil
//
// Its message is one of a few fixed texts, so neither a key nor the reason of a
// reset ever reaches a client.
func Status(err error) *status.Status {
	return statusOf(err, spread)
}

func statusOf(err error, retryAfter time.Duration) *status.Status {
	if err == nil {
		return status.New(codes.OK, "")
	}
	for _, r := range refusals {
		if errors.Is(err, r.cause) {
			return withDetails(status.New(r.code, r.cause.Error()), r.cause, retryAfter)
		}
	}
	return status.New(codes.Internal, "permitgate: admission failed")
}

func withDetails(s *status.Status, cause error, retryAfter time.Duration) *status.Status {
	if retryAfter == spread {
		retryAfter = shortestDelay + rand.N(longestDelay-shortestDelay)
	}
	var details []protoadapt.MessageV1
	if retryAfter > 0 && errors.Is(cause, permitgate.ErrOverloaded) {
		details = append(details, &errdetails.RetryInfo{RetryDelay: durationpb.New(retryAfter)})
	}
	if cause == permitgate.ErrKeyLimit {
		details = append(details, &errdetails.QuotaFailure{
			Violations: []*errdetails.QuotaFailure_Violation{{Description: "too many calls in progress for this key"}},
		})
	}
	detailed, err := s.WithDetails(details...)
	if err != nil {
		panic(err) // a bug: the code is not OK, and these messages always encode
	}
	return detailed
}

// refusal returns the status error of a call that got no permit.
func (i *interceptor) refusal(ctx context.Context, call Call, err error) error {
	if replaced := i.refuse(ctx, call, err); replaced != nil {
		return replaced
	}
	return statusOf(err, i.retryAfter).Err()
}

const pushbackKey = "grpc-retry-pushback-ms"

// pushBack repeats what a refusal says of retries in the trailer that retry
// policies obey (gRFC A6). They do not read RetryInfo.
//
// It repeats only a delay that the user chose. A pushback replaces the client's
// backoff and restarts its growth, and a server cannot know that it does better.
func (i *interceptor) pushBack(ctx context.Context, refusal error) {
	s := status.Convert(refusal)
	var milliseconds int64
	isDefault := s.Message() == permitgate.ErrOverloaded.Error() || s.Message() == permitgate.ErrKeyLimit.Error()
	if info, ok := detail[*errdetails.RetryInfo](s); ok && (i.retryAfter > 0 || !isDefault) {
		// Rounded up. Other languages' clients parse 32 bits.
		delay := min(info.GetRetryDelay().AsDuration(), math.MaxInt32*time.Millisecond)
		milliseconds = (delay + time.Millisecond - 1).Milliseconds()
	} else if isTooHeavy(s) {
		milliseconds = -1 // never
	} else {
		return
	}
	// It fails only if the client has gone, or there is no server.
	_ = grpc.SetTrailer(ctx, metadata.Pairs(pushbackKey, strconv.FormatInt(milliseconds, 10)))
}

// errRevoked is for a call that its limiter cancelled. No client retries Canceled.
var errRevoked = status.Error(codes.Unavailable, "permitgate: the limiter cancelled the call")

// isRefusal reports whether a server refused a call for the time being: in this
// package's words, or with advice on when to retry. gRPC adds to the message once a
// retry policy has run out of attempts.
func isRefusal(s *status.Status) bool {
	switch s.Code() {
	case codes.ResourceExhausted:
		_, advised := detail[*errdetails.RetryInfo](s)
		return advised || strings.Contains(s.Message(), permitgate.ErrOverloaded.Error())
	case codes.Unavailable:
		return strings.Contains(s.Message(), "permitgate: ")
	default:
		return false
	}
}

func isTooHeavy(s *status.Status) bool {
	return s.Code() == codes.ResourceExhausted && s.Message() == permitgate.ErrTooHeavy.Error()
}

// detail returns the status's first detail of that type.
func detail[D any](s *status.Status) (found D, ok bool) {
	for _, d := range s.Details() {
		if found, ok = d.(D); ok {
			break
		}
	}
	return found, ok
}
