package grpcgate_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/permitgate/permitgate/adaptive"
)

// fragile fails beyond four calls at once, as slowly as it succeeds: only the code
// shows the overload.
func fragile(code codes.Code) work {
	var running atomic.Int64
	return func(context.Context) error {
		crowded := running.Add(1) > 4
		defer running.Add(-1)
		time.Sleep(10 * time.Millisecond)
		if crowded {
			return status.Error(code, "crowded")
		}
		return nil
	}
}

func TestASelfTuningLimitBacksOffFromOverloadAloneOnEitherSide(t *testing.T) {
	const callers = 32
	for side, guard := range map[string]func(*testing.T, method, work, *adaptive.Limiter) *backend{
		"server": func(t *testing.T, m method, w work, l *adaptive.Limiter) *backend {
			return inMemory(t, m, w, limited(l).options())
		},
		"client": func(t *testing.T, m method, w work, l *adaptive.Limiter) *backend {
			return inMemory(t, m, w, nil, limitedClient(l)...)
		},
	} {
		inBubbles(t, func(t *testing.T, m method) {
			for code, isOverload := range map[codes.Code]bool{codes.Unavailable: true, codes.NotFound: false} {
				l := must(adaptive.New(adaptive.WithInitialLimit(callers)))
				b := guard(t, m, fragile(code), l)
				var all sync.WaitGroup
				for range callers {
					all.Go(func() {
						for range 20 {
							b.call("a").await()
							time.Sleep(time.Millisecond)
						}
					})
				}
				all.Wait()
				if got := l.Levels(); (got.Capacity <= callers/2) != isOverload || got.Active != 0 {
					t.Errorf("%s, %v: got %+v", side, code, got)
				}
			}
		})
	}
}
