package permitgate_test

import (
	"context"
	"io"
	"log"
	"slices"
	"sync"
	"testing"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/backpressure"
	"github.com/permitgate/permitgate/bulkhead"
)

type listenable interface {
	permitgate.Limiter
	permitgate.Screener
	permitgate.Leveler
	Listen(func(permitgate.CallEvent)) (stop func())
}

// eachWithOneUnit runs a test on each kind of limiter, with one unit and no queue.
func eachWithOneUnit(t *testing.T, test func(*testing.T, listenable)) {
	noQueue := permitgate.WithQueueCapacity(0)
	for name, build := range map[string]func() (listenable, error){
		"plain":     func() (listenable, error) { return permitgate.New(1, noQueue) },
		"tracked":   func() (listenable, error) { return permitgate.New(1, noQueue, permitgate.WithTracking()) },
		"regulated": func() (listenable, error) { return permitgate.New(1, noQueue, permitgate.WithFairShare(nil)) },
		"cap":       func() (listenable, error) { return permitgate.NewCap(1) },
		"bulkhead":  func() (listenable, error) { return bulkhead.NewKeyed(1, bulkhead.WithQueueCapacity(0)) },
		"backpressure": func() (listenable, error) {
			return backpressure.New(backpressure.WithCapacity(1), backpressure.WithQueueCapacity(0))
		},
	} {
		t.Run(name, func(t *testing.T) {
			l, err := build()
			must(t, err)
			test(t, l)
		})
	}
}

func TestAListenerHearsEachCallOnceUntilItStops(t *testing.T) {
	eachWithOneUnit(t, func(t *testing.T, l listenable) {
		var got []permitgate.CallEvent
		others := 0
		stop := l.Listen(func(e permitgate.CallEvent) { got = append(got, e) })
		defer l.Listen(func(permitgate.CallEvent) { others++ })()
		defer l.Listen(nil)()
		request := permitgate.Request{Key: "acme", Route: "search"}
		var refusal error
		calls := func() {
			must(t, permitgate.Run(t.Context(), l, request, func(ctx context.Context) error {
				_, refusal = l.Enter(ctx, request)
				_ = l.Screen(request)
				return permitgate.Run(ctx, permitgate.DryRun(l), request, func(context.Context) error { return nil })
			}))
		}
		calls()
		stop()
		stop()
		calls()
		refused := permitgate.CallEvent{Key: "acme", Route: "search", Err: refusal}
		want := []permitgate.CallEvent{{Key: "acme", Route: "search"}, refused, refused, refused}
		if want[3].DryRun = true; refusal == nil || !slices.Equal(got, want) {
			t.Errorf("\n got %+v\nwant %+v", got, want)
		}
		wantEqual(t, "calls that the other listener heard", others, 8)
	})
}

func TestAListenerHearsTheShortcutsOfAPlainGateAndACap(t *testing.T) {
	var got []string
	hear := func(e permitgate.CallEvent) { got = append(got, permitgate.OutcomeOf(e.Err)) }
	gate := newGate(t, 1, permitgate.WithQueueCapacity(0))
	early := hold(t, gate, 1)
	defer gate.Listen(hear)()
	_, _ = gate.TryAcquire()
	_, _ = gate.Acquire(t.Context())
	early.Release()
	hold(t, gate, 1).Release()
	must(t, gate.Do(t.Context(), func(context.Context) error { return nil }))

	slot, err := permitgate.NewCap(1)
	must(t, err)
	defer slot.Listen(hear)()
	_ = slot.Do(func() error { return slot.Do(nil) })
	if want := []string{"unavailable", "queue_full", "admitted", "admitted", "admitted", "limit_exceeded"}; !slices.Equal(got, want) {
		t.Errorf("\n got %v\nwant %v", got, want)
	}
}

func TestListenersThatComeAndGoAndPanicLeakNoUnits(t *testing.T) {
	defer log.SetOutput(log.Writer())
	log.SetOutput(io.Discard)
	eachWithOneUnit(t, func(t *testing.T, l listenable) {
		var all sync.WaitGroup
		call := func() { _ = permitgate.Run(t.Context(), l, oneUnit, func(context.Context) error { return nil }) }
		for range 4 {
			all.Go(func() {
				for range 10 {
					stop := l.Listen(func(permitgate.CallEvent) { panic("listener") })
					call()
					stop()
					call()
				}
			})
		}
		all.Wait()
		wantEqual(t, "active", l.Levels().Active, 0)
	})
}
