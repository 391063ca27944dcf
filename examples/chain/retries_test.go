package main

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/failsafe-go/failsafe-go/budget"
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

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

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
		status, err := get(context.WithoutCancel(ctx), client, "http://next/")
		if errors.Is(err, budget.ErrExceeded) || status == http.StatusServiceUnavailable {
			return permitgate.ErrOverloaded
		}
		return err
	}
}

// wantOfBothRecipes sends 1,000 requests a second for half a second, to a server that takes 50 ms.
func wantOfBothRecipes(t *testing.T, s script, wantGood, leastAttempts, mostAttempts int64) {
	for name, r := range map[string]recipe{"gRPC": overGRPC, "HTTP": overHTTP} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var attempts, good atomic.Int64
				send := r(t, func() answer {
					defer time.Sleep(50 * time.Millisecond)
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
	wantOfBothRecipes(t, func(n int64) answer {
		if n%20 == 0 && n <= 400 { // at the very end, failsafe-go would have few calls to set retries against
			return refused
		}
		return served
	}, 500, 520, 520)
}

func TestTheRecipesAddLittleToAServerThatRefusesEverything(t *testing.T) {
	wantOfBothRecipes(t, func(int64) answer { return refused }, 0, 501, 800) // four attempts each would be 2,000
}

func TestTheRecipesDoNotRetryAFinalRefusal(t *testing.T) {
	wantOfBothRecipes(t, func(int64) answer { return refusedFinally }, 0, 500, 500)
}
