package grpcgate_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/contrib/grpcgate"
)

func TestAFinalRefusalIsNotRetriedAndIsStillARefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		foreign := must(status.New(codes.ResourceExhausted, "busy").WithDetails(&errdetails.RetryInfo{})).Err()
		for name, c := range map[string]struct {
			err             error
			code            codes.Code
			overload, quota bool
		}{
			"the next hop's":     {grpcgate.Status(permitgate.ErrShed).Err(), codes.ResourceExhausted, true, false},
			"for a key's limit":  {grpcgate.Status(permitgate.ErrKeyLimit).Err(), codes.ResourceExhausted, true, true},
			"a limiter's error":  {permitgate.ErrQueueFull, codes.ResourceExhausted, true, false},
			"a closed limiter's": {permitgate.ErrClosed, codes.Unavailable, true, false},
			"a reset's":          {fmt.Errorf("%w: a secret", permitgate.ErrReset), codes.Unavailable, true, false},
			"another library's":  {foreign, codes.ResourceExhausted, true, false},
			"a hop that is down": {status.Error(codes.Unavailable, "down"), codes.Unavailable, false, false},
		} {
			attempts := 0
			passOn := func(ctx context.Context) error {
				attempts++
				return grpcgate.RefuseFinally(ctx, c.err)
			}
			err := <-inMemory(t, unary, passOn, nil, append(limitedClient(noLimit), retrying)...).call("a").result
			delay, quota := details(err)
			if attempts != 1 || status.Code(err) != c.code || errors.Is(err, permitgate.ErrOverloaded) != c.overload || delay != 0 || quota != c.quota {
				t.Errorf("%s: %d attempts gave %v, with a delay of %v", name, attempts, err, delay)
			}
			if strings.Contains(err.Error(), "secret") {
				t.Errorf("%s: the client was told the reason: %v", name, err)
			}
		}
	})
}

func TestRefuseFinallyLeavesOtherErrorsAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, err := range []error{nil, status.Error(codes.NotFound, "no such order"), errors.New("a bug"), context.Canceled} {
			var trailer metadata.MD
			_, _ = inMemory(t, unary, func(ctx context.Context) error {
				if got := grpcgate.RefuseFinally(ctx, err); got != err {
					t.Errorf("%v became %v", err, got)
				}
				return err
			}, nil).client.Check(t.Context(), request, grpc.Trailer(&trailer))
			if pushback := trailer.Get("grpc-retry-pushback-ms"); pushback != nil {
				t.Errorf("%v has the pushback %v", err, pushback)
			}
		}
	})
}
