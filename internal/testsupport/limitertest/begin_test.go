package limitertest_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/adaptive"
	"github.com/permitgate/permitgate/bulkhead"
)

type work = func(context.Context) error

// A way is one of the calls that have no place for a priority, on a limiter of one unit.
type way func(context.Context, work) error

func made[L any](l L, err error) L {
	if err != nil {
		panic(err)
	}
	return l
}

func byRun(l permitgate.Limiter) way {
	return func(ctx context.Context, fn work) error { return permitgate.Run(ctx, l, permitgate.Request{}, fn) }
}

func byPermit(acquire func(context.Context) (*permitgate.Permit, error)) way {
	return func(ctx context.Context, fn work) error {
		permit, err := acquire(ctx)
		if err != nil {
			return err
		}
		defer permit.Release()
		return fn(ctx)
	}
}

// ways makes each limiter that has priorities, with that many places to wait.
func ways(places int, sheds bool, o ...permitgate.Observer) map[string]func() way {
	gate := func(opts ...permitgate.Option) *permitgate.Gate {
		if opts = append(opts, permitgate.WithQueueCapacity(places)); sheds {
			opts = append(opts, permitgate.WithShedding())
		}
		for _, o := range o {
			opts = append(opts, permitgate.WithObserver(o))
		}
		return made(permitgate.New(1, opts...))
	}
	keyed := func(perKey int64, opts ...bulkhead.Option) *bulkhead.Bulkhead {
		if opts = append(opts, bulkhead.WithQueueCapacity(places)); sheds {
			opts = append(opts, bulkhead.WithShedding())
		}
		for _, o := range o {
			opts = append(opts, bulkhead.WithObserver(o))
		}
		return made(bulkhead.NewKeyed(perKey, opts...))
	}
	return map[string]func() way{
		"Gate.Do":      func() way { return gate().Do },
		"Gate.Acquire": func() way { return byPermit(gate().Acquire) },
		"fair Do":      func() way { return gate(permitgate.WithFairShare(nil)).Do },
		"fair Acquire": func() way { return byPermit(gate(permitgate.WithFairShare(nil)).Acquire) },
		"regulated":    func() way { return gate(permitgate.WithRegulator(permitgate.Regulator{})).Do },
		"Chain":        func() way { return byRun(permitgate.Chain(made(permitgate.New(1000)), gate())) },
		"Bulkhead.Do": func() way {
			b := keyed(1)
			return func(ctx context.Context, fn work) error { return b.Do(ctx, "", fn) }
		},
		"Bulkhead.Acquire": func() way {
			b := keyed(1)
			return byPermit(func(ctx context.Context) (*permitgate.Permit, error) { return b.Acquire(ctx, "") })
		},
		"a bulkhead's total": func() way {
			return byRun(keyed(1000, bulkhead.WithTotal(1), bulkhead.WithTotalQueueCapacity(places), bulkhead.WithFairShare(nil)))
		},
		"adaptive": func() way {
			opts := []adaptive.Option{adaptive.WithMaxLimit(1), adaptive.WithQueueCapacity(places)}
			for _, o := range o {
				opts = append(opts, adaptive.WithObserver(o))
			}
			return made(adaptive.New(opts...)).Do
		},
	}
}

func eachWay(t *testing.T, all map[string]func() way, test func(t *testing.T, name string, q *queue)) {
	for name, build := range all {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				q := &queue{way: build(), next: make(chan struct{}), failed: map[string]error{}}
				defer q.drain()
				test(t, name, q)
			})
		})
	}
}

// A queue notes what becomes of named calls. Each holds its unit until it is told to go on.
type queue struct {
	way  way
	next chan struct{}

	mu     sync.Mutex
	served []string
	failed map[string]error
}

func (q *queue) join(ctx context.Context, name string) {
	go func() {
		err := q.way(ctx, func(context.Context) error {
			q.mu.Lock()
			q.served = append(q.served, name)
			q.mu.Unlock()
			<-q.next
			return nil
		})
		q.mu.Lock()
		defer q.mu.Unlock()
		q.failed[name] = err
	}()
	synctest.Wait()
}

// advance ends the call that holds, if there is one.
func (q *queue) advance() bool {
	defer synctest.Wait()
	select {
	case q.next <- struct{}{}:
		return true
	default:
		return false
	}
}

func (q *queue) drain() {
	for q.advance() {
		continue
	}
}

func (q *queue) wantOrder(t *testing.T, want ...string) {
	t.Helper()
	q.drain()
	if got := slices.DeleteFunc(q.served, func(name string) bool { return name == "" }); !slices.Equal(got, want) {
		t.Errorf("served %q, want %q", got, want)
	}
}

// atAdaptivesTotal gives each call a route of its own. A call then finds room on its route,
// and waits only for the limit of all routes together.
func atAdaptivesTotal() way {
	l := made(adaptive.New(adaptive.WithMaxLimit(1)))
	var routes atomic.Int64
	return func(ctx context.Context, fn work) error {
		return permitgate.Run(ctx, l, permitgate.Request{Route: fmt.Sprint(routes.Add(1))}, fn)
	}
}

func TestACallUnderBeginWaitsAtItsPriority(t *testing.T) {
	all := ways(3, false)
	all["adaptive's total"] = atAdaptivesTotal
	eachWay(t, all, func(t *testing.T, _ string, q *queue) {
		q.join(t.Context(), "")
		q.join(permitgate.Begin(t.Context(), permitgate.PriorityLow), "low")
		q.join(t.Context(), "normal")
		q.join(permitgate.Begin(permitgate.Begin(t.Context(), permitgate.PriorityLow), permitgate.PriorityHigh), "high")
		q.wantOrder(t, "high", "normal", "low")
	})
}

func TestACallUnderBeginTakesThePlaceOfALowerPriority(t *testing.T) {
	eachWay(t, ways(1, false), func(t *testing.T, _ string, q *queue) {
		q.join(t.Context(), "")
		q.join(t.Context(), "normal")
		q.join(permitgate.Begin(t.Context(), permitgate.PriorityHigh), "high")
		if q.wantOrder(t, "high"); !errors.Is(q.failed["normal"], permitgate.ErrQueueFull) {
			t.Errorf("the call that was put out got %v", q.failed["normal"])
		}
	})
}

func TestObserversHearThePriorityOfBeginByEveryWay(t *testing.T) {
	heard := make([]permitgate.Priority, 0, 2)
	eachWay(t, ways(1, false, permitgate.Observer{
		OnAdmit:   func(e permitgate.AdmitEvent) { heard = append(heard, e.Priority) },
		OnRelease: func(e permitgate.ReleaseEvent) { heard = append(heard, e.Priority) },
	}), func(t *testing.T, _ string, q *queue) {
		heard = nil
		err := q.way(permitgate.Begin(t.Context(), 5), func(context.Context) error { return nil })
		if err != nil || !slices.Equal(heard, []permitgate.Priority{5, 5}) {
			t.Errorf("heard %v, with the error %v", heard, err)
		}
	})
}

// joinByAge queues four calls, of which two belong to requests that are under way.
func joinByAge(t *testing.T, q *queue) {
	old := permitgate.Begin(t.Context(), permitgate.PriorityNormal)
	time.Sleep(time.Millisecond)
	young := permitgate.Begin(t.Context(), permitgate.PriorityNormal)
	time.Sleep(time.Millisecond)
	q.join(permitgate.Begin(t.Context(), permitgate.PriorityNormal), "new")
	q.join(old, "old")
	q.join(young, "young")
	q.join(t.Context(), "unmarked")
}

func TestOnlyAdaptiveLooksAtAgesBeforeItSheds(t *testing.T) {
	for _, sheds := range []bool{false, true} {
		eachWay(t, ways(100, sheds), func(t *testing.T, name string, q *queue) {
			q.join(t.Context(), "")
			if joinByAge(t, q); name == "adaptive" {
				q.wantOrder(t, "old", "young", "new", "unmarked")
			} else {
				q.wantOrder(t, "new", "old", "young", "unmarked")
			}
		})
	}
}

func TestAStandingQueueServesRequestsUnderWayFirstIfItSheds(t *testing.T) {
	eachWay(t, ways(100, true), func(t *testing.T, name string, q *queue) {
		q.join(t.Context(), "")
		q.join(t.Context(), "")
		for range 12 {
			q.join(t.Context(), "")
			q.advance()
		}
		if joinByAge(t, q); name == "adaptive" { // nobody has run out of time, so it is still patient
			q.wantOrder(t, "new", "old", "young", "unmarked")
		} else {
			q.wantOrder(t, "old", "young", "unmarked", "new")
		}
	})
}
