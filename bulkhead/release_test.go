package bulkhead_test

import (
	"context"
	"runtime"
	"sync"
	"testing"

	"github.com/permitgate/permitgate/bulkhead"
)

// A release does not wait for the actor, which a busy key here keeps behind.
// Whatever its caller does next must still see the units back.
func TestUnitsAreBackWhenReleaseReturnsThoughTheActorIsBehind(t *testing.T) {
	for name, build := range bothTables {
		t.Run(name, func(t *testing.T) {
			b := build(t, 1, bulkhead.WithTotal(1000)) // whose seal sends releases to the actor
			ctx, stop := context.WithCancel(t.Context())
			var others sync.WaitGroup
			defer others.Wait()
			defer stop()
			for range 4 {
				others.Go(func() {
					for ctx.Err() == nil {
						_ = b.Do(ctx, "busy", func(context.Context) error { runtime.Gosched(); return nil })
					}
				})
			}
			for i := range 20_000 {
				hold(t, b, "a", 1).Release()
				if i%2 == 0 {
					hold(t, b, "a", 1).Release()
				} else if part, _ := b.Partition("a"); part.Active != 0 {
					t.Fatalf("after its release the key has %+v", part)
				}
			}
		})
	}
}
