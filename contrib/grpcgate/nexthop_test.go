package grpcgate_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/contrib/grpcgate"
	"github.com/permitgate/permitgate/httpgate"
)

func TestTheNextHopsRefusalIsOverloadAndA503(t *testing.T) {
	full, _ := fullGate(permitgate.WithQueueCapacity(0))
	closed, idle := must(permitgate.New(1)), must(permitgate.New(1))
	closed.Close()
	forBothMethods(t, func(t *testing.T, m method) {
		for name, test := range map[string]struct {
			onServer []grpc.ServerOption
			err      error // the handler's
			want     int
		}{
			"full":            {onServer: limited(full).options(), want: 503},
			"no advice":       {onServer: limited(full, grpcgate.WithRetryAfter(0)).options(), want: 503},
			"its own words":   {onServer: limited(full, advising(1)).options(), want: 503},
			"a tap":           {onServer: tapped(full), want: 503},
			"closed":          {onServer: limited(closed).options(), want: 503},
			"a key's limit":   {err: grpcgate.Status(permitgate.ErrKeyLimit).Err(), want: 503},
			"too heavy":       {onServer: limited(idle, weighing(2)).options(), want: 502},
			"a large message": {onServer: []grpc.ServerOption{grpc.MaxRecvMsgSize(1)}, want: 502},
			"a full disk":     {err: status.Error(codes.ResourceExhausted, "disk full"), want: 502},
			"down":            {err: status.Error(codes.Unavailable, "down"), want: 502},
		} {
			call := func(onClient ...grpc.DialOption) error {
				server := grpc.NewServer(test.onServer...)
				defer server.Stop()
				register(server, service{work: failing(test.err)})
				_, err := m(t.Context(), newClient(connect(server, onClient...)))
				return err
			}
			control, err := call(), call(limitedClient(must(permitgate.New(1)))...)
			response := httptest.NewRecorder()
			httpgate.Refuse(response, httptest.NewRequest(http.MethodGet, "/", nil), err)
			if response.Code != test.want || errors.Is(err, permitgate.ErrOverloaded) != (test.want == 503) || test.want == 503 && httpgate.Status(err) != 503 {
				t.Errorf("%s: %v gives %d, want %d", name, err, response.Code, test.want)
			}
			if got, want := status.Convert(err), status.Convert(control); got.String() != want.String() || len(got.Details()) != len(want.Details()) {
				t.Errorf("%s: the status is %v, and %v with no limiter", name, got, want)
			}
		}
	})
}

// Only a unary call is sure to be refused after its last send. If a retry policy runs
// out during a send, gRPC drops the status, with or without a limiter.
func TestTheNextHopsRefusalIsOverloadOnceItsRetriesHaveRunOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		full, _ := fullGate(permitgate.WithQueueCapacity(0))
		for _, limit := range []layer{limited(full), limited(full, grpcgate.WithRetryAfter(0))} {
			err := <-inMemory(t, unary, forbidden(t), limit.options(), append(limitedClient(newPupil()), retrying)...).call("a").result
			if !errors.Is(err, permitgate.ErrOverloaded) || status.Code(err) != codes.ResourceExhausted {
				t.Errorf("got %v", err)
			}
		}
	})
}
