package workload

import (
	"context"
	"fmt"

	xsync "golang.org/x/sync/semaphore"

	"github.com/permitgate/permitgate"
)

// The same call costs more or less by how it is written, since that decides
// what the compiler inlines and what it sends to the heap.

// A handler is a guarded call with a result.
type handler func(ctx context.Context, n int) (int, error)

// handling has n callers call the handler that guard makes for that capacity.
func handling(n int, guard func(capacity int64) handler) func(int) Sample {
	return func(ops int) Sample {
		handle := guard(int64(n))
		return callers(n, ops, func(ctx context.Context, _, ops int) {
			for i := range ops {
				result, err := handle(ctx, i)
				expect(err == nil && result == i+1)
			}
		})
	}
}

// xsyncHandler is the peer of every shape. It too releases if the work panics.
//
//go:noinline
func xsyncHandler(capacity int64) handler {
	s := xsync.NewWeighted(capacity)
	return func(ctx context.Context, n int) (int, error) {
		if err := s.Acquire(ctx, 1); err != nil {
			return 0, err
		}
		defer s.Release(1)
		return n + 1, nil
	}
}

// doHandler is not inlined, so the call of Do in its closure is.
//
//go:noinline
func doHandler(capacity int64) handler {
	g := newGate(capacity)
	return func(ctx context.Context, n int) (result int, err error) {
		err = g.Do(ctx, func(context.Context) error {
			result = n + 1
			return nil
		})
		return result, err
	}
}

// doMiddleware is small enough to be inlined, as most middleware is. The
// compiler then inlines nothing in its closure (golang/go#81380).
func doMiddleware(g *permitgate.Gate) handler {
	return func(ctx context.Context, n int) (result int, err error) {
		err = g.Do(ctx, func(context.Context) error {
			result = n + 1
			return nil
		})
		return result, err
	}
}

func doDirectly(n int) Workload {
	return Workload{
		Name: fmt.Sprintf("do-%d", n), Ops: 1_000_000,
		Sides: []Side{
			{"inlined", handling(n, doHandler)},
			{"not-inlined", handling(n, func(capacity int64) handler { return doMiddleware(newGate(capacity)) })},
			{XSync, handling(n, xsyncHandler)},
		},
		Comparisons: []Comparison{{"inlined", XSync, 1.5}, {"not-inlined", XSync, 1.5}, {"inlined", Earlier, noSlower}},
	}
}

// An acquirer hides the function that makes the permit, which therefore cannot
// live in its caller's frame.
type acquirer interface {
	Acquire(context.Context) (*permitgate.Permit, error)
}

// helper stands for any function that returns a permit and is too long to inline.
type helper struct{ gate *permitgate.Gate }

//go:noinline
func (h helper) acquire(ctx context.Context) (*permitgate.Permit, error) { return h.gate.Acquire(ctx) }

//go:noinline
func helperHandler(capacity int64) handler {
	h := helper{newGate(capacity)}
	return func(ctx context.Context, n int) (int, error) {
		permit, err := h.acquire(ctx)
		defer permit.Release()
		return n + 1, err
	}
}

//go:noinline
func interfaceHandler(a acquirer) handler {
	return func(ctx context.Context, n int) (int, error) {
		permit, err := a.Acquire(ctx)
		defer permit.Release()
		return n + 1, err
	}
}

// permitMiddleware is inlined, like doMiddleware.
func permitMiddleware(g *permitgate.Gate) handler {
	return func(ctx context.Context, n int) (int, error) {
		permit, err := g.Acquire(ctx)
		defer permit.Release()
		return n + 1, err
	}
}

// loopHandler defers in a loop, as code that takes several gates does.
//
//go:noinline
func loopHandler(gates ...*permitgate.Gate) handler {
	return func(ctx context.Context, n int) (int, error) {
		for _, g := range gates {
			permit, err := g.Acquire(ctx)
			if err != nil {
				return 0, err
			}
			defer permit.Release()
		}
		return n + 1, nil
	}
}

// heapPermits are the shapes in which a permit costs an allocation. One that a
// go statement captures does too, but the goroutine's cost would hide it.
func heapPermits() Workload {
	w := Workload{Name: "heap-permit", Ops: 500_000, Sides: []Side{
		{"from-helper", handling(1, helperHandler)},
		{"from-interface", handling(1, func(capacity int64) handler { return interfaceHandler(newGate(capacity)) })},
		{"in-middleware", handling(1, func(capacity int64) handler { return permitMiddleware(newGate(capacity)) })},
		{"deferred-in-loop", handling(1, func(capacity int64) handler { return loopHandler(newGate(capacity)) })},
	}}
	for _, side := range w.Sides {
		w.Comparisons = append(w.Comparisons, Comparison{side.Name, XSync, 0})
	}
	w.Sides = append(w.Sides, Side{XSync, handling(1, xsyncHandler)})
	return w
}
