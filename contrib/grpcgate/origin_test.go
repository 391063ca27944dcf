package grpcgate_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/contrib/grpcgate"
	"github.com/permitgate/permitgate/httpgate"
)

const originKey = "permitgate-origin"

var (
	propagating = grpcgate.WithPropagation()
	noLimit     = permitgate.Chain()
)

func ranking(priority permitgate.Priority) grpcgate.Option {
	return grpcgate.WithPriority(func(context.Context, grpcgate.Call) permitgate.Priority { return priority })
}

// noting is a handler that keeps its mark.
func noting(mark *string) work {
	return func(ctx context.Context) error {
		if origin := permitgate.OriginOf(ctx); !origin.Began.IsZero() {
			*mark = origin.Encode()
		}
		return nil
	}
}

func TestAMarkCrossesAHopOnlyIfBothSidesAreToldToCarryIt(t *testing.T) {
	type options = []grpcgate.Option
	exempting := grpcgate.WithExempt(func(context.Context, grpcgate.Call) bool { return true })
	both, fresh := options{propagating}, "priority=0, age=0"
	inBubbles(t, func(t *testing.T, m method) {
		for name, c := range map[string]struct {
			onClient, onServer options
			copied             []string // into the metadata, as a proxy would
			want               string
		}{
			"by default":                  {want: fresh},
			"a server trusts no claim":    {onClient: both, want: fresh},
			"a client tells nobody":       {onServer: both, want: fresh},
			"both":                        {onClient: both, onServer: both, want: "priority=3, age=1000"},
			"both are exempt":             {onClient: options{propagating, exempting}, onServer: options{propagating, exempting}, want: "priority=3, age=1000"},
			"the client's own priority":   {onClient: options{propagating, ranking(5)}, onServer: both, want: "priority=5, age=1000"},
			"the server's own priority":   {onClient: both, onServer: options{propagating, ranking(-5)}, want: "priority=-5, age=1000"},
			"a copied claim is replaced":  {onClient: both, onServer: both, copied: []string{"priority=127, age=5"}, want: "priority=3, age=1000"},
			"another language's claim":    {onServer: both, copied: []string{"priority=9, age=5"}, want: "priority=9, age=5"},
			"a malformed one is ignored":  {onServer: both, copied: []string{"priority=900, age=5"}, want: fresh},
			"two of them are ignored too": {onServer: both, copied: slices.Repeat([]string{"priority=9, age=5"}, 2), want: fresh},
		} {
			ctx := permitgate.Begin(metadata.NewOutgoingContext(t.Context(), metadata.MD{originKey: c.copied}), 3)
			time.Sleep(time.Second)
			var got string
			b := inMemory(t, m, noting(&got), limited(noLimit, c.onServer...).options(), limitedClient(noLimit, c.onClient...)...)
			if _, err := m(ctx, b.client); err != nil || got != c.want {
				t.Errorf("%s: the handler saw %q, want %q (%v)", name, got, c.want, err)
			}
		}
	})
}

func TestAClientWithNoMarkDropsACopiedClaimAndKeepsOtherMetadata(t *testing.T) {
	inBubbles(t, func(t *testing.T, m method) {
		var got metadata.MD
		b := inMemory(t, m, func(ctx context.Context) error {
			got, _ = metadata.FromIncomingContext(ctx)
			return nil
		}, nil, limitedClient(noLimit, propagating)...)
		ctx := metadata.AppendToOutgoingContext(t.Context(), originKey, "priority=127, age=5", "tenant", "a")
		if _, err := m(ctx, b.client); err != nil || got[originKey] != nil || !slices.Equal(got["tenant"], []string{"a"}) {
			t.Errorf("the server got %v (%v)", got, err)
		}
	})
}

func TestAnInnerInterceptorKeepsTheStartOfAnOuterOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := around(func(ctx context.Context, next work) error {
			time.Sleep(time.Second)
			return next(ctx)
		})
		for priority, want := range map[permitgate.Priority]string{0: "priority=3, age=1000", 5: "priority=5, age=1000"} {
			var got string
			layers := slices.Concat(limited(noLimit, ranking(3)).options(), slow.options(), limited(noLimit, ranking(priority)).options())
			if inMemory(t, unary, noting(&got), layers).call("a").want(codes.OK, ""); got != want {
				t.Errorf("the handler saw %q, want %q", got, want)
			}
		}
	})
}

func TestAnInnerInterceptorThatReadsTheClaimAgainKeepsWhatAnOuterOneMadeOfIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := around(func(ctx context.Context, next work) error {
			time.Sleep(time.Second)
			return next(ctx)
		})
		var got string
		layers := slices.Concat(limited(noLimit, propagating, ranking(3)).options(), slow.options(), limited(noLimit, propagating).options())
		ctx := metadata.AppendToOutgoingContext(t.Context(), originKey, "priority=9, age=250")
		_, err := unary(ctx, inMemory(t, unary, noting(&got), layers).client)
		if want := "priority=3, age=1250"; err != nil || got != want {
			t.Errorf("the handler saw %q, want %q (%v)", got, want, err)
		}
	})
}

// overHTTP is a transport to a handler, which shares nothing with its caller but the header.
type overHTTP struct{ http.Handler }

func (h overHTTP) RoundTrip(r *http.Request) (*http.Response, error) {
	received, w := httptest.NewRequest(r.Method, r.URL.String(), nil), httptest.NewRecorder()
	received.Header = r.Header
	h.ServeHTTP(w, received)
	return w.Result(), nil
}

func TestAMarkCrossesFromHTTPToGRPCAndBack(t *testing.T) {
	inBubbles(t, func(t *testing.T, m method) {
		httpHop := func(w work) work {
			server := httpgate.Limit(noLimit, httpgate.WithPropagation())(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				time.Sleep(10 * time.Millisecond)
				if err := w(r.Context()); err != nil {
					t.Error(err)
				}
			}))
			transport := httpgate.LimitTransport(noLimit, overHTTP{server}, httpgate.WithPropagation())
			return func(ctx context.Context) error {
				return must(transport.RoundTrip(must(http.NewRequestWithContext(ctx, http.MethodGet, "http://next/", nil)))).Body.Close() //nolint:bodyclose // it is closed here
			}
		}
		grpcHop := func(w work) work {
			b := inMemory(t, m, w, limited(noLimit, propagating).options(), limitedClient(noLimit, propagating)...)
			return func(ctx context.Context) error {
				time.Sleep(100 * time.Millisecond)
				_, err := m(ctx, b.client)
				return err
			}
		}
		var got string
		err := httpHop(grpcHop(httpHop(noting(&got))))(permitgate.Begin(t.Context(), permitgate.PriorityCritical))
		if want := "priority=127, age=120"; err != nil || got != want {
			t.Errorf("the last hop saw %q, want %q (%v)", got, want, err)
		}
	})
}

// screenerFunc refuses what its function does.
type screenerFunc func(permitgate.Request) error

func (f screenerFunc) Screen(r permitgate.Request) error { return f(r) }

func TestATapHeedsAClaimedPriorityAndLeavesARequestUnderWayAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		onlyUrgent := screenerFunc(func(r permitgate.Request) error {
			if r.Priority > 0 {
				return nil
			}
			return permitgate.ErrQueueFull
		})
		onServer := []grpc.ServerOption{grpc.InTapHandle(grpcgate.Tap(onlyUrgent, propagating))}
		for claim, admitted := range map[string]bool{"priority=0, age=0": false, "priority=1, age=0": true, "priority=0, age=1": true, "urgent": false} {
			_, err := unary(metadata.AppendToOutgoingContext(t.Context(), originKey, claim), inMemory(t, unary, succeed, onServer).client)
			if (err == nil) != admitted {
				t.Errorf("%q got %v", claim, err)
			}
		}
	})
}
