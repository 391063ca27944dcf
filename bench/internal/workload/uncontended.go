package workload

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/failsafe-go/failsafe-go/bulkhead"
	xsync "golang.org/x/sync/semaphore"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/semaphore"
)

// An indirect call would be a large share of these few nanoseconds, so each
// side has its loop written out.

// gatePairs must not be inlined: the compiler would then leave the calls in
// its closure alone, and the permit would go to the heap.
//
//go:noinline
func gatePairs(n int, opts ...permitgate.Option) func(int) Sample {
	return func(ops int) Sample {
		g := newGate(int64(n), opts...)
		return callers(n, ops, func(ctx context.Context, _, ops int) {
			for range ops {
				permit, err := g.Acquire(ctx)
				check(err)
				permit.Release()
			}
		})
	}
}

// pairs has n callers acquire and release, with room for all of them.
func pairs(n int) []Side {
	return []Side{
		{Gate, gatePairs(n)},
		{XSync, func(ops int) Sample {
			s := xsync.NewWeighted(int64(n))
			return callers(n, ops, func(ctx context.Context, _, ops int) {
				for range ops {
					check(s.Acquire(ctx, 1))
					s.Release(1)
				}
			})
		}},
		{Channel, func(ops int) Sample {
			slots := make(chan struct{}, n)
			return callers(n, ops, func(ctx context.Context, _, ops int) {
				for range ops {
					select {
					case slots <- struct{}{}:
						<-slots
					case <-ctx.Done():
						check(ctx.Err())
					}
				}
			})
		}},
		{Failsafe, func(ops int) Sample {
			b := bulkhead.New[struct{}](uint(n))
			return callers(n, ops, func(ctx context.Context, _, ops int) {
				for range ops {
					check(b.AcquirePermit(ctx))
					b.ReleasePermit()
				}
			})
		}},
	}
}

func oneCaller() Workload {
	dropIn := func(ops int) Sample {
		s := semaphore.NewWeighted(1)
		return callers(1, ops, func(ctx context.Context, _, ops int) {
			for range ops {
				check(s.Acquire(ctx, 1))
				s.Release(1)
			}
		})
	}
	return Workload{
		Name: "one-caller", Ops: 1_000_000,
		Sides:       append(pairs(1), Side{Semaphore, dropIn}),
		Comparisons: append(versusPeers(1.5, 4), Comparison{Gate, Earlier, noSlower}, Comparison{Semaphore, XSync, 1.5}),
	}
}

func twoCallers() Workload {
	return Workload{
		Name: "two-callers", Ops: 1_000_000, Sides: pairs(2),
		Comparisons: append(versusPeers(1.3, 0), Comparison{Gate, Earlier, noSlower}),
	}
}

// observed is the price of an observer with no functions, and of one whose
// functions do nothing.
func observed() Workload {
	empty := permitgate.Observer{
		OnAdmit:   func(permitgate.AdmitEvent) {},
		OnRefuse:  func(permitgate.RefuseEvent) {},
		OnRelease: func(permitgate.ReleaseEvent) {},
	}
	return Workload{
		Name: "observed", Ops: 500_000,
		Sides: []Side{
			{"empty-funcs", gatePairs(1, permitgate.WithObserver(empty))},
			{"nil-funcs", gatePairs(1, permitgate.WithObserver(permitgate.Observer{}))},
			{Gate, gatePairs(1)},
		},
		Comparisons: []Comparison{{"empty-funcs", Earlier, noSlower}, {"nil-funcs", Earlier, noSlower}, {"empty-funcs", Gate, 0}},
	}
}

func capTwoCallers() Workload {
	run := func(ops int) Sample {
		c, err := permitgate.NewCap(2)
		check(err)
		return callers(2, ops, func(_ context.Context, _, ops int) {
			for range ops {
				check(c.Admit())
				c.Release()
			}
		})
	}
	return Workload{
		Name: "cap-two-callers", Ops: 2_000_000,
		Sides: []Side{{"cap", run}}, Comparisons: []Comparison{{"cap", Earlier, noSlower}},
	}
}

func capAlone() Workload {
	return Workload{
		Name: "cap", Ops: 3_000_000,
		Comparisons: []Comparison{{"cap", "bare-cas", 1 / 1.3}, {"cap", Earlier, 0}},
		Sides: []Side{
			{"cap", func(ops int) Sample {
				c, err := permitgate.NewCap(1)
				check(err)
				return timed(ops, func() {
					for range ops {
						check(c.Admit())
						c.Release()
					}
				})
			}},
			{"bare-cas", func(ops int) Sample {
				var word atomic.Int64
				return timed(ops, func() {
					for range ops {
						n := word.Load()
						word.CompareAndSwap(n, n+1)
						n = word.Load()
						word.CompareAndSwap(n, n-1)
					}
				})
			}},
		},
	}
}

// refusedTry has two callers try a limiter that is full, and has that many
// waiters.
func refusedTry(name string, waiters int) Workload {
	measure := func(ops int, hold holdFunc, loop func(ops int)) (sample Sample) {
		ctx, cancel := context.WithCancel(context.Background())
		check(hold(ctx, 1, func() {
			queued := park(waiters, func(int) { expect(hold(ctx, 1, func() {}) != nil) })
			sample = callers(2, ops, func(_ context.Context, _, ops int) { loop(ops) })
			cancel()
			queued.Wait()
		}))
		return sample
	}
	return Workload{Name: name, Ops: 4_000_000, Comparisons: versusPeers(3, 0), Sides: []Side{
		{Gate, func(ops int) Sample {
			g := newGate(1)
			return measure(ops, holdGate(g), func(ops int) {
				for range ops {
					_, err := g.TryAcquire()
					expect(err != nil)
				}
			})
		}},
		{XSync, func(ops int) Sample {
			s := xsync.NewWeighted(1)
			return measure(ops, holdXSync(s), func(ops int) {
				for range ops {
					expect(!s.TryAcquire(1))
				}
			})
		}},
		{Channel, func(ops int) Sample {
			slots := make(chan struct{}, 1)
			return measure(ops, holdChannel(slots), func(ops int) {
				for range ops {
					select {
					case slots <- struct{}{}:
						expect(false)
					default:
					}
				}
			})
		}},
		{Failsafe, func(ops int) Sample {
			b := bulkhead.New[struct{}](1)
			return measure(ops, holdFailsafe(b), func(ops int) {
				for range ops {
					expect(!b.TryAcquirePermit())
				}
			})
		}},
	}}
}

func fullQueue() Workload {
	const waiters = 8
	refused := func(ops int) Sample {
		g := newGate(1, permitgate.WithInitialTokens(0), permitgate.WithQueueCapacity(waiters))
		defer park(waiters, func(int) { expect(holdGate(g)(context.Background(), 1, func() {}) != nil) }).Wait()
		defer g.Close()
		awaitPending(g, waiters)
		return callers(1, ops, func(ctx context.Context, _, ops int) {
			var err error
			for range ops {
				_, err = g.Acquire(ctx)
			}
			expect(errors.Is(err, permitgate.ErrQueueFull))
		})
	}
	return Workload{
		Name: "full-queue", Ops: 1_000_000,
		Sides:       []Side{{"refused", refused}, {"admitted", gatePairs(1)}},
		Comparisons: []Comparison{{"refused", "admitted", 0.5}},
	}
}
