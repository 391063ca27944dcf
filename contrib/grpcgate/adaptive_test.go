package grpcgate_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/permitgate/permitgate/adaptive"
)

// Every call takes as long as any other, so only its code can show overload.
func TestASelfTuningLimitBacksOffFromOverloadAloneOnEitherSide(t *testing.T) {
	const callers = 16
	for side, guard := range map[string]func(*testing.T, method, work, *adaptive.Limiter) *backend{
		"server": func(t *testing.T, m method, w work, l *adaptive.Limiter) *backend {
			return inMemory(t, m, w, limited(l).options())
		},
		"client": func(t *testing.T, m method, w work, l *adaptive.Limiter) *backend {
			return inMemory(t, m, w, nil, limitedClient(l)...)
		},
	} {
		inBubbles(t, func(t *testing.T, m method) {
			for code, isOverload := range map[codes.Code]bool{codes.Unavailable: true, codes.ResourceExhausted: true, codes.NotFound: false} {
				l := must(adaptive.New(adaptive.WithInitialLimit(callers)))
				b := guard(t, m, func(context.Context) error {
					time.Sleep(10 * time.Millisecond)
					return status.Error(code, "failed")
				}, l)
				var all sync.WaitGroup
				for i := range callers {
					all.Go(func() {
						time.Sleep(time.Duration(i) * time.Microsecond) // it may skip results that come at once
						for range 10 {
							b.call("a").await()
						}
					})
				}
				all.Wait()
				if got := l.Levels(); got.Active != 0 || isOverload && got.Capacity > callers/4 || !isOverload && got.Capacity != callers {
					t.Errorf("%s, %v: got %+v", side, code, got)
				}
			}
		})
	}
}
