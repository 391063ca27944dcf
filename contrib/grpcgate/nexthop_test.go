package grpcgate_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/contrib/grpcgate"
	"github.com/permitgate/permitgate/httpgate"
)

func TestTheNextHopsRefusalIsOverloadAndA503(t *testing.T) {
	impatient := grpc.WithDefaultServiceConfig(`{"methodConfig": [{"name": [{}], "retryPolicy": {
		"maxAttempts": 2, "initialBackoff": "0.001s", "maxBackoff": "0.001s", "backoffMultiplier": 1,
		"retryableStatusCodes": ["RESOURCE_EXHAUSTED", "UNAVAILABLE"]}}]}`)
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
			for _, policy := range [][]grpc.DialOption{nil, {impatient}} {
				control, err := call(policy...), call(append(limitedClient(must(permitgate.New(1))), policy...)...)
				response := httptest.NewRecorder()
				httpgate.Refuse(response, httptest.NewRequest(http.MethodGet, "/", nil), err)
				if response.Code != test.want || errors.Is(err, permitgate.ErrOverloaded) != (test.want == 503) || test.want == 503 && httpgate.Status(err) != 503 {
					t.Errorf("%s: %v gives %d, want %d", name, err, response.Code, test.want)
				}
				if got, want := status.Convert(err), status.Convert(control); got.String() != want.String() || len(got.Details()) != len(want.Details()) {
					t.Errorf("%s: the status is %v, and %v with no limiter", name, got, want)
				}
			}
		}
	})
}
