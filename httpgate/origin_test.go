package httpgate_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/httpgate"
)

const originHeader = "Permitgate-Origin"

var (
	propagating = httpgate.WithPropagation()
	exempting   = httpgate.WithExempt(func(*http.Request) bool { return true })
	noLimit     = permitgate.Chain()
)

func ranking(priority permitgate.Priority) httpgate.TransportOption {
	return httpgate.WithPriority(func(*http.Request) permitgate.Priority { return priority })
}

// begunASecondAgo lets a second pass.
func begunASecondAgo(ctx context.Context, priority permitgate.Priority) context.Context {
	ctx = permitgate.Begin(ctx, priority)
	time.Sleep(time.Second)
	return ctx
}

func TestTheMiddlewareMarksItsRequest(t *testing.T) {
	type options = []httpgate.Option
	claim := []string{"priority=9, age=250"}
	for name, c := range map[string]struct {
		opts   options
		header []string
		outer  permitgate.Priority // of an outer mark, a second old; 0 for none
		want   string
	}{
		"by default":                     {want: "priority=0, age=0"},
		"with its priority":              {opts: options{ranking(5)}, want: "priority=5, age=0"},
		"and trusts no claim":            {header: claim, want: "priority=0, age=0"},
		"unless it is told to":           {opts: options{propagating}, header: claim, want: "priority=9, age=250"},
		"also if it is exempt":           {opts: options{propagating, exempting}, header: claim, want: "priority=9, age=250"},
		"its own priority beats a claim": {opts: options{propagating, ranking(-5)}, header: claim, want: "priority=-5, age=250"},
		"but not normal":                 {opts: options{propagating, ranking(0)}, header: claim, want: "priority=9, age=250"},
		"an absurd claim is ignored":     {opts: options{propagating}, header: []string{"priority=9, age=99999999999"}, want: "priority=0, age=0"},
		"as are two":                     {opts: options{propagating}, header: slices.Repeat(claim, 2), want: "priority=0, age=0"},
		"an outer mark stays":            {outer: 3, want: "priority=3, age=1000"},
		"with the middleware's priority": {opts: options{ranking(5)}, outer: 3, want: "priority=5, age=1000"},
		"and it beats a younger claim":   {opts: options{propagating}, header: claim, outer: 3, want: "priority=3, age=1000"},
		"but not the age of an older":    {opts: options{propagating}, header: []string{"priority=9, age=5000"}, outer: 3, want: "priority=3, age=5000"},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx := t.Context()
			if c.outer != 0 {
				ctx = begunASecondAgo(ctx, c.outer)
			}
			r := httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil)
			r.Header[originHeader] = c.header
			atLimiter, atHandler := c.want, ""
			l := limiterFunc(func(ctx context.Context, _ permitgate.Request) (permitgate.Grant, error) {
				atLimiter = permitgate.OriginOf(ctx).Encode()
				return permitgate.Grant{}, nil
			})
			httpgate.Limit(l, c.opts...)(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				if origin := permitgate.OriginOf(r.Context()); !origin.Began.IsZero() {
					atHandler = origin.Encode()
				}
			})).ServeHTTP(httptest.NewRecorder(), r)
			if atLimiter != c.want || atHandler != c.want {
				t.Errorf("%s: the limiter saw %q and the handler %q, want %q", name, atLimiter, atHandler, c.want)
			}
		})
	}
}

func TestAnInnerMiddlewareKeepsTheWaitAtAnOuterOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, permit := fullGate(t)
		time.AfterFunc(time.Second, permit.Release)
		var got string
		inner := httpgate.Limit(noLimit, propagating)(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			got = permitgate.OriginOf(r.Context()).Encode()
		}))
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		r.Header.Set(originHeader, "priority=9, age=250")
		httpgate.Limit(g, propagating)(inner).ServeHTTP(httptest.NewRecorder(), r)
		if want := "priority=9, age=1250"; got != want {
			t.Errorf("the handler saw %q, want %q", got, want)
		}
	})
}

func TestALimiterThatKnowsNothingOfMarksGetsTheClaimedPriority(t *testing.T) {
	l, r := newPupil(), httptest.NewRequest(http.MethodGet, "/", nil)
	r.Header.Set(originHeader, "priority=9, age=0")
	httpgate.Limit(l, propagating)(http.HandlerFunc(answerOK)).ServeHTTP(httptest.NewRecorder(), r)
	if got := (<-l.requests).Priority; got != 9 {
		t.Errorf("the priority is %d", got)
	}
}

// overhearing is a next hop that keeps the header of its last request.
func overhearing(heard *[]string) http.RoundTripper {
	return roundTripFunc(func(r *http.Request) (*http.Response, error) {
		*heard = r.Header[originHeader]
		return &http.Response{StatusCode: http.StatusNoContent, Body: http.NoBody}, nil
	})
}

func TestATransportSendsTheMarkOnlyIfItIsToldTo(t *testing.T) {
	type options = []httpgate.TransportOption
	for name, c := range map[string]struct {
		opts   options
		marked bool
		want   []string
	}{
		"by default":          {marked: true},
		"with propagation":    {opts: options{propagating}, marked: true, want: []string{"priority=3, age=1000"}},
		"if exempt":           {opts: options{propagating, exempting}, marked: true, want: []string{"priority=3, age=1000"}},
		"its own priority":    {opts: options{propagating, ranking(5)}, marked: true, want: []string{"priority=5, age=1000"}},
		"with no mark":        {opts: options{propagating, ranking(5)}, want: []string{"priority=5, age=0"}},
		"with nothing to say": {opts: options{propagating}},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx := t.Context()
			if c.marked {
				ctx = begunASecondAgo(ctx, 3)
			}
			var heard []string
			r, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://next/", nil)
			check(t, err)
			response, err := httpgate.LimitTransport(noLimit, overhearing(&heard), c.opts...).RoundTrip(r)
			check(t, err)
			check(t, response.Body.Close())
			if !slices.Equal(heard, c.want) || len(r.Header) > 0 {
				t.Errorf("%s: sent %q, want %q; the caller's header is %v", name, heard, c.want, r.Header)
			}
		})
	}
}

func TestATransportWithoutPropagationKeepsAClaimThatItsCallerWrote(t *testing.T) {
	var heard []string
	r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://next/", nil)
	check(t, err)
	r.Header.Set(originHeader, "priority=9, age=5")
	response, err := httpgate.LimitTransport(noLimit, overhearing(&heard)).RoundTrip(r)
	check(t, err)
	check(t, response.Body.Close())
	if !slices.Equal(heard, r.Header[originHeader]) {
		t.Errorf("sent %q", heard)
	}
}

func TestTheAgeThatATransportSendsIncludesItsOwnWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, permit := fullGate(t)
		time.AfterFunc(2*time.Second, permit.Release)
		var heard []string
		r, err := http.NewRequestWithContext(permitgate.Begin(t.Context(), 0), http.MethodGet, "http://next/", nil)
		check(t, err)
		response, err := httpgate.LimitTransport(g, overhearing(&heard), propagating).RoundTrip(r)
		check(t, err)
		check(t, response.Body.Close())
		if !slices.Equal(heard, []string{"priority=0, age=2000"}) {
			t.Errorf("sent %q", heard)
		}
	})
}

func TestAProxyNeverPassesOnItsClientsClaimUnread(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var heard []string
		silent := httpgate.LimitTransport(noLimit, overhearing(&heard))
		telling := httpgate.LimitTransport(noLimit, silent, propagating)
		for name, c := range map[string]struct {
			limit     middleware
			transport http.RoundTripper
			want      []string
		}{
			"an edge":                    {httpgate.Limit(noLimit), telling, []string{"priority=0, age=0"}},
			"an edge with no middleware": {unlimited, telling, nil},
			"an inner proxy":             {httpgate.Limit(noLimit, propagating), telling, []string{"priority=127, age=5"}},
			"a proxy to a third party":   {httpgate.Limit(noLimit, propagating), silent, nil},
		} {
			proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "next"})
			proxy.Transport = c.transport
			r := httptest.NewRequest(http.MethodGet, "/", nil)
			r.Header.Set(originHeader, "priority=127, age=5")
			heard = []string{"no request"}
			if c.limit(proxy).ServeHTTP(httptest.NewRecorder(), r); !slices.Equal(heard, c.want) {
				t.Errorf("%s sent %q, want %q", name, heard, c.want)
			}
		}
	})
}
