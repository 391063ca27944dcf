package main

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/test/bufconn"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/contrib/grpcgate"
	"github.com/permitgate/permitgate/httpgate"
)

// A script says how a server answers its nth attempt, counting from 1.
type script func(n int64) answer

type answer int

const (
	served answer = iota
	refused
	refusedFinally
)

// A recipe returns a client of a server that follows the script.
type recipe func(*testing.T, func() answer) handler

func overGRPC(t *testing.T, next func() answer) handler {
	listener := bufconn.Listen(1 << 16)
	server := grpc.NewServer(grpc.ChainUnaryInterceptor(grpcgate.LimitUnary(permitgate.Chain())))
	register(server, func(ctx context.Context) error {
		switch next() {
		case refused:
			return grpcgate.Status(permitgate.ErrShed).Err()
		case refusedFinally:
			return grpcgate.RefuseFinally(ctx, permitgate.ErrShed)
		}
		return nil
	})
	go func() { _ = server.Serve(listener) }()
	dial := grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) })
	conn, err := grpc.NewClient("passthrough:///memory", append((&service{settings: settings{Together: true}}).clientOptions(), dial)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = conn.Close()
		server.Stop()
	})
	return func(ctx context.Context) error { return call(ctx, conn) }
}

func overHTTP(t *testing.T, next func() answer) handler {
	server := roundTripFunc(func(r *http.Request) (*http.Response, error) {
		w := httptest.NewRecorder()
		switch next() {
		case refused:
			httpgate.Refuse(w, r, permitgate.ErrShed)
		case refusedFinally:
			httpgate.RefuseFinally(w, r, permitgate.ErrShed)
		default:
			_, _ = io.WriteString(w, "ok")
		}
		if r.Header.Get("Permitgate-Origin") == "" {
			t.Error("an attempt has lost its request's mark")
		}
		return w.Result(), r.Context().Err()
	})
	open, err := permitgate.New(1000)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if held := open.Active(); held != 0 {
			t.Errorf("%d responses were never closed", held)
		}
	})
	client := &http.Client{Transport: withBudgetedRetries(httpgate.LimitTransport(open, server, httpgate.WithPropagation()))}
	return func(ctx context.Context) error {
		// With a context that ended, a response that was left open would give its permit back too.
		return get(context.WithoutCancel(ctx), client, "http://next/")
	}
}

// wantOfBothRecipes sends 1,000 requests a second for half a second, to a server whose answers take that long.
func wantOfBothRecipes(t *testing.T, takes time.Duration, s script, wantGood, leastAttempts, mostAttempts int64) {
	for name, r := range map[string]recipe{"gRPC": overGRPC, "HTTP": overHTTP} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T) {
				var attempts, good atomic.Int64
				send := r(t, func() answer {
					defer time.Sleep(takes)
					return s(attempts.Add(1))
				})
				var requests sync.WaitGroup
				for range 500 {
					time.Sleep(time.Millisecond)
					requests.Go(func() {
						if err := send(permitgate.Begin(t.Context(), permitgate.PriorityNormal)); err == nil {
							good.Add(1)
						} else if !errors.Is(err, permitgate.ErrOverloaded) {
							t.Error(err)
						}
					})
				}
				requests.Wait()
				if n := attempts.Load(); good.Load() != wantGood || n < leastAttempts || n > mostAttempts {
					t.Errorf("%d requests succeeded in %d attempts, want %d in %d to %d", good.Load(), n, wantGood, leastAttempts, mostAttempts)
				}
			})
		})
	}
}

func TestTheRecipesAbsorbOneRefusalInTwenty(t *testing.T) {
	wantOfBothRecipes(t, 50*time.Millisecond, func(n int64) answer {
		if n%20 == 0 && n <= 400 { // at the very end, failsafe-go would have few calls to set retries against
			return refused
		}
		return served
	}, 500, 520, 520)
}

func TestTheRecipesAddLittleToAServerThatRefusesEverything(t *testing.T) {
	// A full queue refuses at once, and one that sheds after a wait.
	for _, takes := range []time.Duration{time.Millisecond, 50 * time.Millisecond} {
		t.Run(takes.String(), func(t *testing.T) {
			wantOfBothRecipes(t, takes, func(int64) answer { return refused }, 0, 501, 700) // four attempts each would be 2,000
		})
	}
}

func TestTheRecipesDoNotRetryAFinalRefusal(t *testing.T) {
	wantOfBothRecipes(t, 50*time.Millisecond, func(int64) answer { return refusedFinally }, 0, 500, 500)
}

func TestTheHTTPRecipeRetriesOnOneConnection(t *testing.T) {
	var attempts, connections atomic.Int64
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		attempts.Add(1)
		httpgate.Refuse(w, r, permitgate.ErrShed)
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	// With one connection at most, a retry waits for the last one's to be idle or closed.
	transport := &http.Transport{MaxConnsPerHost: 1}
	defer transport.CloseIdleConnections()
	err := get(t.Context(), &http.Client{Transport: withBudgetedRetries(transport)}, server.URL)
	if !errors.Is(err, permitgate.ErrOverloaded) || attempts.Load() != 4 || connections.Load() != 1 {
		t.Errorf("%d attempts on %d connections gave %v, want 4 on 1 and a refusal", attempts.Load(), connections.Load(), err)
	}
}

func TestTheHTTPRecipeDoesNotRetryACallThatGotNoResponse(t *testing.T) {
	attempts, down := 0, errors.New("down")
	client := &http.Client{Transport: withBudgetedRetries(roundTripFunc(func(*http.Request) (*http.Response, error) {
		attempts++
		return nil, down
	}))}
	if err := get(t.Context(), client, "http://next/"); !errors.Is(err, down) || attempts != 1 {
		t.Errorf("%d attempts gave %v", attempts, err)
	}
}

func TestTheHTTPRecipeStopsPausingWhenItsCallerLeaves(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		client := &http.Client{Transport: withBudgetedRetries(roundTripFunc(func(r *http.Request) (*http.Response, error) {
			if err := r.Context().Err(); err != nil {
				return nil, err
			}
			return &http.Response{StatusCode: http.StatusServiceUnavailable, Body: http.NoBody}, nil
		}))}
		const patience = 5 * time.Millisecond
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		start := time.Now()
		if err := get(ctx, client, "http://next/"); !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != patience {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
	})
}

// A lone call uses all its attempts. Of forty at once, the budget stops most.
func TestAProxyThatRetriesByTheRecipeRefusesFinally(t *testing.T) {
	for refusal, status := range map[error]int{permitgate.ErrShed: http.StatusServiceUnavailable, permitgate.ErrKeyLimit: http.StatusTooManyRequests} {
		inBubble(t, func(t *testing.T) {
			next := roundTripFunc(func(r *http.Request) (*http.Response, error) {
				time.Sleep(50 * time.Millisecond)
				w := httptest.NewRecorder()
				httpgate.Refuse(w, r, refusal)
				return w.Result(), nil
			})
			proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "next"})
			proxy.Transport = withBudgetedRetries(next)
			proxy.ModifyResponse, proxy.ErrorHandler = refusalIn, httpgate.RefuseFinally

			wantFinal := func(statuses ...int) {
				w := httptest.NewRecorder()
				proxy.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
				if !slices.Contains(statuses, w.Code) || w.Header().Get("Permitgate-Retry") != "never" {
					t.Errorf("%v became %d with %v", refusal, w.Code, w.Header())
				}
			}
			wantFinal(status)
			var requests sync.WaitGroup
			for range 40 {
				requests.Go(func() { wantFinal(status, http.StatusServiceUnavailable) })
			}
			requests.Wait()
		})
	}
}

func TestAProxyThatRetriesByTheRecipeSwitchesProtocols(t *testing.T) {
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer func() { _ = conn.Close() }()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: greeting\r\n\r\nhello")
	}))
	defer backend.Close()
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: backend.Listener.Addr().String()})
	proxy.Transport = withBudgetedRetries(backend.Client().Transport)
	proxy.ModifyResponse, proxy.ErrorHandler = refusalIn, httpgate.RefuseFinally
	front := httptest.NewServer(proxy)
	defer front.Close()

	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, front.URL, nil)
	if err != nil {
		t.Fatal(err)
	}
	request.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"greeting"}}
	response, err := front.Client().Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	if got, err := io.ReadAll(io.LimitReader(response.Body, 5)); string(got) != "hello" {
		t.Errorf("got %s with %q and %v", response.Status, got, err)
	}
}
