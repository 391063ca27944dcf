package httpgate_test

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/httpgate"
)

func wantElapsed(t *testing.T, start time.Time, want time.Duration) {
	t.Helper()
	if got := time.Since(start); got != want {
		t.Errorf("it took %v, want %v", got, want)
	}
}

func TestAWaitEndsWhileTheWriteTimeoutStillAllowsAnAnswer(t *testing.T) {
	inBubbles(t, func(t *testing.T, serve func(*http.Server) site) {
		g, _ := fullGate(t)
		for _, limited := range []http.Handler{
			httpgate.Limit(g)(mustNotRun(t)),
			http.TimeoutHandler(httpgate.Limit(g)(mustNotRun(t)), time.Minute, ""),
		} {
			start := time.Now()
			serve(&http.Server{Handler: limited, WriteTimeout: 4 * time.Second}).get("/").wantRefusal(t, http.StatusServiceUnavailable, spread)
			wantElapsed(t, start, 3*time.Second)
		}
	})
}

func TestAWaitEndsBeforeTheReadTimeoutCanCutItsBodyShort(t *testing.T) {
	inBubbles(t, func(t *testing.T, serve func(*http.Server) site) {
		g, _ := fullGate(t)
		var refusal error
		keep := httpgate.WithRefusal(func(_ http.ResponseWriter, _ *http.Request, err error) { refusal = err })
		s := serve(&http.Server{Handler: httpgate.Limit(g, keep)(mustNotRun(t)), ReadTimeout: 4 * time.Second, WriteTimeout: 8 * time.Second})
		r, _ := s.request(http.MethodPost, "/", strings.NewReader(strings.Repeat("x", 10_000)))
		start := time.Now()
		check(t, s.do(r).err)
		wantElapsed(t, start, 3*time.Second)
		if !errors.Is(refusal, permitgate.ErrWaitTimeout) || g.Pending() != 0 {
			t.Errorf("got %v with %d pending, want ErrWaitTimeout and none", refusal, g.Pending())
		}
	})
}

func TestARequestWithoutABodyMayWaitPastTheReadTimeout(t *testing.T) {
	inBubbles(t, func(t *testing.T, serve func(*http.Server) site) {
		g, holder := fullGate(t)
		time.AfterFunc(10*time.Second, holder.Release)
		serve(&http.Server{Handler: httpgate.Limit(g)(okHandler), ReadTimeout: time.Second}).get("/").want(t, http.StatusOK, "ok")
	})
}

func TestTheBoundOnTheWaitDoesNotReachTheHandler(t *testing.T) {
	inBubbles(t, func(t *testing.T, serve func(*http.Server) site) {
		g, holder := fullGate(t)
		time.AfterFunc(2*time.Second, holder.Release)
		slow := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(1900 * time.Millisecond)
			if _, bounded := r.Context().Deadline(); !bounded && r.Context().Err() == nil {
				echoBody(w, r)
			}
		})
		// A landlord's context derives from the one that bounds the wait.
		s := serve(&http.Server{Handler: httpgate.Limit(g)(httpgate.Limit(newLandlord())(slow)), ReadTimeout: 4 * time.Second})
		body := strings.Repeat("x", 10_000)
		r, _ := s.request(http.MethodPost, "/", strings.NewReader(body))
		s.do(r).want(t, http.StatusOK, body)
	})
}

func TestNestedLimitsShareTheBound(t *testing.T) {
	inBubbles(t, func(t *testing.T, serve func(*http.Server) site) {
		outer, holder := fullGate(t)
		inner, _ := fullGate(t)
		time.AfterFunc(2*time.Second, holder.Release)
		limited := httpgate.Limit(outer)(httpgate.Limit(newGate(t, 1))(httpgate.Limit(inner)(mustNotRun(t))))
		start := time.Now()
		serve(&http.Server{Handler: limited, WriteTimeout: 4 * time.Second}).get("/").wantRefusal(t, http.StatusServiceUnavailable, spread)
		wantElapsed(t, start, 3*time.Second)
	})
}

func TestAGrantThatComesAsTheBoundPassesIsGivenBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPupil()
		late := limiterFunc(func(ctx context.Context, r permitgate.Request) (permitgate.Grant, error) {
			<-ctx.Done()
			if ctx.Err() != context.DeadlineExceeded {
				t.Errorf("the limiter saw %v", ctx.Err())
			}
			return p.Enter(ctx, r)
		})
		s, _ := inMemory(t, &http.Server{Handler: httpgate.Limit(late)(mustNotRun(t)), WriteTimeout: time.Second})
		s.get("/").wantRefusal(t, http.StatusServiceUnavailable, spread)
		p.wantResult(t, permitgate.ErrNoResult)
	})
}

func TestAProxiedRequestsWaitEndsWithinItsServersTimeouts(t *testing.T) {
	inBubbles(t, func(t *testing.T, serve func(*http.Server) site) {
		g, holder := fullGate(t)
		time.AfterFunc(10*time.Second, holder.Release)
		proxy := proxyTo(t, serve(&http.Server{Handler: mustNotRun(t)}), g)
		for _, front := range []*http.Server{{Handler: proxy, WriteTimeout: 4 * time.Second}, {Handler: proxy, ReadTimeout: 4 * time.Second}} {
			s, start := serve(front), time.Now()
			r, _ := s.request(http.MethodPost, "/", strings.NewReader("body"))
			s.do(r).want(t, http.StatusBadGateway, "")
			wantElapsed(t, start, 3*time.Second)
		}
	})
}

// Such a request may be background work, which the server's timeouts do not concern.
func TestARequestThatAHandlerMakesMayWaitPastItsServersTimeouts(t *testing.T) {
	inBubbles(t, func(t *testing.T, serve func(*http.Server) site) {
		g, holder := fullGate(t)
		time.AfterFunc(10*time.Second, holder.Release)
		backend := serve(&http.Server{Handler: okHandler}).limitedBy(g)
		r, _ := backend.request(http.MethodGet, "/", nil)
		ctx := context.WithValue(r.Context(), http.ServerContextKey, &http.Server{WriteTimeout: time.Second})
		backend.do(r.WithContext(ctx)).want(t, http.StatusOK, "ok")
	})
}

func TestAGrantsContextLosesTheBoundWheneverItIsFirstWatched(t *testing.T) {
	for name, wait := range map[string]func(context.Context){
		"after Enter": func(context.Context) {},
		"in Enter":    func(ctx context.Context) { ctx.Done(); time.Sleep(2 * time.Second) },
	} {
		synctest.Test(t, func(t *testing.T) {
			var granted context.Context
			l := limiterFunc(func(ctx context.Context, _ permitgate.Request) (permitgate.Grant, error) {
				wait(ctx)
				granted = ctx
				return permitgate.Grant{Context: ctx}, nil
			})
			ctx, leave := context.WithCancelCause(context.WithValue(t.Context(), http.ServerContextKey, &http.Server{WriteTimeout: 4 * time.Second}))
			time.AfterFunc(time.Hour, func() { leave(errEvicted) })
			start := time.Now()
			httpgate.Limit(l)(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				for _, ctx := range []context.Context{granted, r.Context()} {
					<-ctx.Done()
					wantElapsed(t, start, time.Hour)
					if _, bounded := ctx.Deadline(); bounded || ctx.Err() != context.Canceled || context.Cause(ctx) != errEvicted {
						t.Errorf("%s: got %v, caused by %v, with a deadline: %v", name, ctx.Err(), context.Cause(ctx), bounded)
					}
				}
			})).ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
		})
	}
}

func TestNoRequestWaitsWithoutEndAndAChosenBoundStands(t *testing.T) {
	const never = 24 * time.Hour
	second, minute := httpgate.WithMaxWait(time.Second), httpgate.WithMaxWait(time.Minute)
	for name, test := range map[string]struct {
		patient                bool
		deadline, writeTimeout time.Duration
		option                 httpgate.TransportOption
		waits                  time.Duration
	}{
		"no bound":                     {waits: 30 * time.Second},
		"a deadline":                   {deadline: time.Minute, waits: time.Minute},
		"the limiter's":                {patient: true, waits: time.Hour},
		"the server's":                 {writeTimeout: 4 * time.Minute, waits: 3 * time.Minute},
		"a longer option":              {option: minute, waits: time.Minute},
		"the option before the others": {true, time.Minute, time.Minute, second, time.Second},
		"the server before the option": {writeTimeout: 4 * time.Second, option: minute, waits: 3 * time.Second},
		"no bound, by choice":          {option: httpgate.WithMaxWait(0), waits: never},
	} {
		for _, side := range []string{"server", "proxy"} {
			t.Run(name+"/"+side, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					g, _ := fullGate(t)
					var l permitgate.Limiter = g
					if test.patient {
						g, _ = fullGate(t, permitgate.WithMaxWait(time.Hour))
						l = g
					}
					option := cmp.Or(test.option, weighing(1))
					limited := httpgate.Limit(l, option)(mustNotRun(t))
					if side == "proxy" {
						limited = &httputil.ReverseProxy{
							Rewrite: func(*httputil.ProxyRequest) {}, Transport: httpgate.LimitTransport(l, roundTripFunc(nil), option), ErrorHandler: httpgate.Refuse,
						}
					}
					if test.deadline > 0 {
						limited = http.TimeoutHandler(limited, test.deadline, "Service Unavailable\n")
					}
					s, _ := inMemory(t, &http.Server{Handler: limited, WriteTimeout: test.writeTimeout})
					r, _ := s.request(http.MethodGet, "/", nil)
					defer time.AfterFunc(never, g.Close).Stop()
					start := time.Now()
					s.do(r.WithContext(t.Context())).want(t, http.StatusServiceUnavailable, "Service Unavailable\n")
					wantElapsed(t, start, test.waits)
				})
			})
		}
	}
}

func TestAMaxWaitOnOneLimiterOfAChainLeavesNoEndlessWaitAtAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bounded, _ := permitgate.New(1, permitgate.WithMaxWait(time.Minute))
		full, _ := fullGate(t)
		answer, start := httptest.NewRecorder(), time.Now()
		httpgate.Limit(permitgate.Chain(bounded, full))(mustNotRun(t)).ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/", nil))
		if wantElapsed(t, start, 90*time.Second); answer.Code != http.StatusServiceUnavailable || bounded.Active() != 0 {
			t.Errorf("got %d, with %d units held", answer.Code, bounded.Active())
		}
	})
}

func TestAClientWithNoTimeoutDoesNotWaitWithoutEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, _ := fullGate(t)
		client, start := &http.Client{Transport: httpgate.LimitTransport(g, roundTripFunc(nil))}, time.Now()
		for _, client.Timeout = range []time.Duration{0, time.Minute} {
			_, err := client.Get("http://test/") //nolint:bodyclose // there is no response
			if errors.Is(err, permitgate.ErrWaitTimeout) != (client.Timeout == 0) {
				t.Errorf("with a timeout of %v, got %v", client.Timeout, err)
			}
		}
		wantElapsed(t, start, 30*time.Second+time.Minute)
	})
}

func TestAWaitIsCutShortOnARealConnection(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, serve protocol) {
		g, _ := fullGate(t)
		serve(t, unlimited(okHandler)).get("/").want(t, http.StatusOK, "ok")
		serve(t, httpgate.Limit(g, httpgate.WithMaxWait(time.Millisecond))(mustNotRun(t))).get("/").wantRefusal(t, http.StatusServiceUnavailable, spread)
	})
}

func TestARequestThatWaitedLeavesNothingOnALongLivedContext(t *testing.T) {
	for _, refusal := range []error{nil, permitgate.ErrQueueFull} {
		l := limiterFunc(func(ctx context.Context, _ permitgate.Request) (permitgate.Grant, error) {
			ctx.Done()
			return permitgate.Grant{}, refusal
		})
		ctx := &watchedContext{Context: context.Background(), done: make(chan struct{})}
		_, _ = httpgate.LimitTransport(l, withBody(http.NoBody)).RoundTrip(httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil)) //nolint:bodyclose // it has none
		if got := ctx.watchers.Load(); got != 0 {
			t.Errorf("after %v, the context has %d children", refusal, got)
		}
	}
}

// An alert on overload leaves out the callers that gave up by themselves.
func TestAnObserverSeesWhyTheWaitWasCutShort(t *testing.T) {
	for name, test := range map[string]struct {
		writeTimeout time.Duration
		outer        middleware
		body         int
		want         string
	}{
		"the default bound":    {outer: unlimited, want: "wait_timeout"},
		"the server's timeout": {outer: unlimited, writeTimeout: time.Second, want: "wait_timeout"},
		"no room for the body": {outer: unlimited, body: 1 << 16, want: "queue_full"},
		"the caller's timeout": {outer: timingOut, want: "deadline_exceeded"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				outcomes := make(chan string, 1)
				g, _ := fullGate(t, permitgate.WithObserver(permitgate.Observer{
					OnRefuse: func(e permitgate.RefuseEvent) { outcomes <- permitgate.OutcomeOf(e.Err) },
				}))
				ctx := context.WithValue(t.Context(), http.ServerContextKey, &http.Server{WriteTimeout: test.writeTimeout})
				r := httptest.NewRequestWithContext(ctx, http.MethodPost, "/", strings.NewReader(strings.Repeat("x", test.body)))
				r.ProtoMajor = 2
				test.outer(httpgate.Limit(g, httpgate.WithMaxQueuedBytes(0))(mustNotRun(t))).ServeHTTP(httptest.NewRecorder(), r)
				if got := <-outcomes; got != test.want {
					t.Errorf("the observer saw %s, want %s", got, test.want)
				}
			})
		})
	}
}
