package httpgate

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/permitgate/permitgate"
)

// serverResult judges a handler that has returned. The status comes last, since
// after a timeout or a cancellation it is only how the handler gave up.
func serverResult(ctx context.Context, sent *answer) error {
	if sent.late {
		return context.DeadlineExceeded
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return statusResult(sent.status)
}

// clientResult judges a round trip. The status is 0 if no response came, and err
// is what cut the round trip or its body short.
func clientResult(ctx context.Context, status int, err error) error {
	// A server that says 429 asks this very client to send less.
	if status == http.StatusTooManyRequests || statusResult(status) == permitgate.ErrOverloaded {
		return permitgate.ErrOverloaded
	}
	if err == nil {
		return statusResult(status)
	}
	// http.Client.Timeout can cancel a request an instant before its context ends.
	deadline, bounded := ctx.Deadline()
	network, ok := errors.AsType[net.Error](err)
	if ok && network.Timeout() || bounded && !time.Now().Before(deadline) {
		return fmt.Errorf("%w: %w", context.DeadlineExceeded, err)
	}
	if ctx.Err() != nil {
		return ctx.Err() // err may be the context's cause, which can be any error
	}
	return err
}

// statusResult takes other failures for neither overload nor success. They tend
// to be quick, and would teach a limiter a latency that real work cannot reach.
func statusResult(status int) error {
	switch {
	case status == http.StatusServiceUnavailable, status == http.StatusGatewayTimeout:
		return permitgate.ErrOverloaded
	case status >= http.StatusOK && status < http.StatusBadRequest:
		return nil
	default:
		return permitgate.ErrNoResult
	}
}
