package permitgate_test

import (
	"context"
	"errors"
	"math"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/testsupport/heaptest"
)

// crowd is the number of waiters that the memory tests use. Under the race
// detector each goroutine costs too much for more.
func crowd() int {
	if raceDetector {
		return 3000
	}
	return 100_000
}

// smallCache is what a gate may keep for reuse, in bytes, whatever its load was.
const smallCache = 48 << 10

func TestIdleGateTakesAtMost512BytesOfMemory(t *testing.T) {
	for _, c := range []struct {
		name     string
		capacity int64
		use      func(*testing.T, *permitgate.Gate)
	}{
		{"new", 4, func(*testing.T, *permitgate.Gate) {}},
		{"largest", math.MaxInt64, func(t *testing.T, g *permitgate.Gate) { hold(t, g, math.MaxInt64) }},
		{"after a refusal", 1, func(t *testing.T, g *permitgate.Gate) {
			defer hold(t, g, 1).Release()
			wantRefusal(t, permitgate.ErrUnavailable)(g.TryAcquire())
		}},
		{"resized", 4, func(t *testing.T, g *permitgate.Gate) { must(t, g.Resize(math.MaxInt64)) }},
		{"reset", 4, func(t *testing.T, g *permitgate.Gate) { must(t, g.Reset(permitgate.WithAvailable(1))) }},
		{"closed", 4, func(_ *testing.T, g *permitgate.Gate) { g.Close() }},
		{"once contended", 1, func(t *testing.T, g *permitgate.Gate) { burst(t, g, 2) }},
		{"once contended at several priorities", 1, func(t *testing.T, g *permitgate.Gate) {
			p := hold(t, g, 1)
			for _, priority := range []permitgate.Priority{low, normal, high} {
				go func() { _, _ = g.Enter(context.Background(), permitgate.Request{Priority: priority}) }()
			}
			synctest.Wait()
			must(t, g.Reset())
			p.Release()
		}},
	} {
		inBubble(t, c.name, func(t *testing.T) {
			gates := make([]*permitgate.Gate, 500)
			for i := range gates {
				gates[i] = newGate(t, c.capacity, permitgate.WithQueueCapacity(math.MaxInt-1), permitgate.WithMaxWait(time.Hour))
				c.use(t, gates[i])
			}
			synctest.Wait()
			// Weighing what goes with the gates leaves out what the runtime keeps of
			// the goroutines that used them.
			with := heaptest.Live()
			clear(gates)
			wantAtMost(t, "bytes per gate", (with-heaptest.Live())/float64(len(gates)), 512)
			runtime.KeepAlive(gates)
		})
	}
}

func TestWaiterTakesAtMost256BytesOfMemoryAndGivesThemBack(t *testing.T) {
	weighWaiters(t, "without a max wait")
	weighWaiters(t, "with a max wait", permitgate.WithMaxWait(time.Hour))
}

// If this were inlined, the calls in its closures would not be, and the permits
// would be on the heap.
//
//go:noinline
func weighWaiters(t *testing.T, name string, opts ...permitgate.Option) {
	inBubble(t, name, func(t *testing.T) {
		waiters := crowd()
		g, ctx := newGate(t, 1, opts...), t.Context()
		p := hold(t, g, 1)
		// Before and after its wait each goroutine blocks as a waiter does, so that
		// what the runtime needs for that is in every weighing.
		begin := make(chan struct{})
		block := func(until <-chan struct{}) {
			select {
			case <-until:
			case <-ctx.Done():
			}
		}
		never := make(chan struct{})
		for range waiters {
			go func() {
				block(begin)
				p, _ := g.Acquire(ctx)
				p.Release()
				block(never)
			}()
		}
		synctest.Wait()
		before := heaptest.Live()

		close(begin)
		synctest.Wait()
		wantEqual(t, "Pending", g.Pending(), waiters)
		wantAtMost(t, "bytes per waiter", (heaptest.Live()-before)/float64(waiters), 256)

		p.Release()
		synctest.Wait()
		wantAtMost(t, "bytes kept afterwards", heaptest.Live()-before, smallCache)
		wantCounts(t, g, counts{available: 1})
	})
}

func TestACrowdThatHasLeftKeepsNoMemoryWhileTheGateStaysBusy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 1)
		p := hold(t, g, 1)
		for range crowd() {
			go func() { _, _ = g.Acquire(context.Background()) }()
		}
		go func() { _ = g.Drain(context.Background()) }()
		synctest.Wait()
		must(t, g.Reset())
		synctest.Wait()

		busy := heaptest.Live()
		p.Release()
		synctest.Wait()
		wantAtMost(t, "bytes kept", busy-heaptest.Live(), smallCache)
	})
}

func TestRule07MemoryStaysFlatAndTheQueueNeverFillsAsWaitersComeAndGoWithNoRelease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 1, permitgate.WithQueueCapacity(2))
		p := hold(t, g, 1)
		patient := enqueue(t, g, 1)

		before := heaptest.Live()
		for range crowd() {
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(time.Second, cancel)
			wantRefusal(t, context.Canceled)(g.Acquire(ctx))
		}
		wantAtMost(t, "bytes kept", heaptest.Live()-before, smallCache)

		wantCounts(t, g, counts{active: 1, pending: 1})
		p.Release()
		patient.succeeds(t)
	})
}

func TestOneContextForManyWaitsBuildsUpNoMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 1, permitgate.WithMaxWait(time.Hour))
		before := heaptest.Live()
		together(2, func(int) {
			for range crowd() / 2 {
				if err := g.Do(t.Context(), func(context.Context) error { time.Sleep(time.Second); return nil }); err != nil {
					t.Error(err)
					return
				}
			}
		})
		synctest.Wait()
		wantAtMost(t, "bytes kept", heaptest.Live()-before, smallCache)
		wantCounts(t, g, counts{available: 1})
	})
}

func TestACrowdOfEveryPriorityKeepsNoMemoryWhileOneWaiterStays(t *testing.T) {
	for name, disperse := range map[string]func(g *permitgate.Gate, cancel func()){
		"served":    func(g *permitgate.Gate, _ func()) { g.Release(1) },
		"cancelled": func(_ *permitgate.Gate, cancel func()) { cancel() },
	} {
		inBubble(t, name, func(t *testing.T) {
			waiters := crowd() / 4 // of which the full queue refuses or puts out half
			g := newGate(t, 2, permitgate.WithMaxWait(time.Hour), permitgate.WithQueueCapacity(waiters/2))
			hold(t, g, 1)
			hold(t, g, 1)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			for i := range waiters {
				go func() {
					_ = permitgate.Run(ctx, g, permitgate.Request{Priority: permitgate.Priority(i)}, func(context.Context) error { return nil })
				}()
			}
			synctest.Wait()
			enqueueAt(t, g, 2, permitgate.PriorityCritical)
			disperse(g, cancel)
			synctest.Wait()
			wantEqual(t, "Pending", g.Pending(), 1)

			busy := heaptest.Live()
			g.Close()
			synctest.Wait()
			wantAtMost(t, "bytes kept", busy-heaptest.Live(), smallCache)
		})
	}
}

func TestMemoryStaysFlatWhileAStandingQueueShedsAndPutsOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 2, permitgate.WithShedding(), permitgate.WithQueueCapacity(12))
		var shed, full atomic.Int64
		overload := func(calls int) {
			for i := range calls {
				go func() {
					r := permitgate.Request{Priority: permitgate.Priority(i * 37)}
					switch err := permitgate.Run(t.Context(), g, r, func(context.Context) error { time.Sleep(time.Second); return nil }); {
					case errors.Is(err, permitgate.ErrShed):
						shed.Add(1)
					case errors.Is(err, permitgate.ErrQueueFull):
						full.Add(1)
					}
				}()
				time.Sleep(time.Second / 8)
			}
			synctest.Wait()
		}
		overload(crowd() / 4) // the runtime makes the goroutines that it will reuse
		before := heaptest.Live()
		overload(crowd() / 4)
		wantAtMost(t, "bytes kept", heaptest.Live()-before, smallCache)
		if shed.Load() == 0 || full.Load() == 0 {
			t.Errorf("%d calls were shed and %d found the queue full, want some of each", shed.Load(), full.Load())
		}
		time.Sleep(time.Minute)
	})
}
