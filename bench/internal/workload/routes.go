package workload

import (
	"context"
	"fmt"
	"runtime"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/adaptive"
)

// A call should cost the same with ten times as many routes, keys and waiters.

func init() {
	register(func() []Workload {
		return []Workload{manyRoutes("adaptive-routes", newAdaptive), manyRoutes("adaptive-routes-timed", newTimedAdaptive), manyWaitingKeys()}
	})
}

func manyRoutes(name string, newLimiter func(...adaptive.Option) *adaptive.Limiter) Workload {
	const few, many = "30-routes-10k-keys", "300-routes-100k-keys"
	over := func(routes, keys int) func(int) Sample {
		return func(ops int) Sample { return overRoutes(newLimiter(), routes, keys, ops) }
	}
	return Workload{
		Name: name, Ops: 300_000,
		Sides:       []Side{{few, over(30, 10_000)}, {many, over(300, 100_000)}, {"1-route", over(1, 1)}},
		Comparisons: []Comparison{{many, few, flat}, {few, "1-route", 0}},
	}
}

// overRoutes has one caller go round the routes and the keys.
func overRoutes(l *adaptive.Limiter, routeCount, keyCount, ops int) Sample {
	routes, keys := numbered("GET /api/v1/things/", routeCount), numbered("tenant-", keyCount)
	call := func(ctx context.Context, i int) {
		request := permitgate.Request{Route: routes[i%routeCount], Key: keys[i%keyCount]}
		check(permitgate.Run(ctx, l, request, func(context.Context) error { return nil }))
	}
	warmUp(func() {
		for i := range routes {
			call(context.Background(), i)
		}
	})
	return callers(1, ops, func(ctx context.Context, _, ops int) {
		for i := range ops {
			call(ctx, i)
		}
	})
}

// manyWaitingKeys times batches of calls that join a queue and leave it again, behind a
// crowd in which each waiter has a key of its own.
func manyWaitingKeys() Workload {
	w := Workload{Name: "adaptive-waiters", Ops: 20 * batch, Fixed: true, Comparisons: []Comparison{{"10000", "1000", flat}}}
	for _, crowd := range []int{1_000, 10_000} {
		w.Sides = append(w.Sides, Side{fmt.Sprint(crowd), func(ops int) Sample { return behindKeys(crowd, ops) }})
	}
	return w
}

func behindKeys(crowd, ops int) Sample {
	l := newAdaptive(adaptive.WithMaxLimit(1), adaptive.WithQueueCapacity(crowd+batch))
	_, holder, err := permitgate.Acquire(context.Background(), l, permitgate.Request{})
	check(err)
	defer holder.Release()
	routes, keys := numbered("GET /api/v1/things/", 30), numbered("tenant-", crowd+batch)
	wait := func(ctx context.Context, i int) {
		_, err := l.Enter(ctx, permitgate.Request{Route: routes[i%len(routes)], Key: keys[i]})
		expect(err != nil)
	}
	awaitWaiters := func(n int) {
		for l.Snapshot().Pending < n {
			runtime.Gosched()
		}
	}
	defer launch(crowd, func(i int) { wait(context.Background(), i) }).Wait()
	defer l.Close()
	awaitWaiters(crowd)
	runtime.GC()
	return inBatches(ops, func() Sample {
		ctx, cancel := context.WithCancel(context.Background())
		return timed(batch, func() {
			done := launch(batch, func(i int) { wait(ctx, crowd+i) })
			awaitWaiters(crowd + batch)
			cancel()
			done.Wait()
		})
	})
}
