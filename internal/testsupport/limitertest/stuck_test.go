package limitertest_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
)

// These are about long stretches of time on a limiter whose queue never empties, where
// what it has learnt from one waiter or one spell could harm the next.

const (
	ms      = time.Millisecond
	forever = 1000 * time.Hour
)

// A scene is a limiter and its callers, which stop together.
type scene struct {
	*testing.T
	limiter permitgate.Limiter
	ctx     context.Context
	callers sync.WaitGroup
	served  atomic.Int64 // light calls
	hold    atomic.Int64 // of the light workers
}

// onGateAndBulkhead plays a scene on each, with the capacity and the default order.
func onGateAndBulkhead(t *testing.T, capacity int64, sheds bool, play func(*scene)) {
	var gateOptions []permitgate.Option
	var bulkheadOptions []bulkhead.Option
	if sheds {
		gateOptions, bulkheadOptions = append(gateOptions, permitgate.WithShedding()), append(bulkheadOptions, bulkhead.WithShedding())
	}
	for name, build := range map[string]func() (permitgate.Limiter, error){
		"gate":     func() (permitgate.Limiter, error) { return permitgate.New(capacity, gateOptions...) },
		"bulkhead": func() (permitgate.Limiter, error) { return bulkhead.NewKeyed(capacity, bulkheadOptions...) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				limiter, err := build()
				if err != nil {
					t.Fatal(err)
				}
				ctx, stop := context.WithCancel(t.Context())
				s := &scene{T: t, limiter: limiter, ctx: ctx}
				defer s.callers.Wait()
				defer stop()
				play(s)
			})
		})
	}
}

func (s *scene) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-s.ctx.Done():
	}
}

func (s *scene) call(weight int64, hold time.Duration) error {
	return permitgate.Run(s.ctx, s.limiter, permitgate.Request{Weight: weight}, func(context.Context) error { s.sleep(hold); return nil })
}

func (s *scene) light(hold time.Duration) {
	if s.call(1, hold) == nil {
		s.served.Add(1)
	} else {
		s.sleep(hold)
	}
}

// loop repeats a step in the background, after a delay.
func (s *scene) loop(delay time.Duration, step func()) {
	s.callers.Go(func() {
		for s.sleep(delay); s.ctx.Err() == nil; {
			step()
		}
	})
}

// workers starts light callers that never pause, out of step.
func (s *scene) workers(n int, hold time.Duration) {
	s.hold.Store(int64(hold))
	for i := range n {
		s.loop(hold*time.Duration(i)/time.Duration(n), func() { s.light(time.Duration(s.hold.Load())) })
	}
}

func (s *scene) start(weight int64, hold time.Duration) {
	s.callers.Go(func() { _ = s.call(weight, hold) })
	synctest.Wait()
}

func (s *scene) servedIn(d time.Duration) int64 {
	before := s.served.Load()
	time.Sleep(d)
	return s.served.Load() - before
}

// wantServedWithin asks again after a refusal.
func (s *scene) wantServedWithin(d time.Duration, weight int64) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.ctx, d)
	defer cancel()
	for ctx.Err() == nil {
		if permitgate.Run(ctx, s.limiter, permitgate.Request{Weight: weight}, func(context.Context) error { return nil }) == nil {
			return
		}
	}
	s.Errorf("a caller of %d was not served within %v", weight, d)
}

func TestPausesStayShortBesideAHolderThatNeverLetsGo(t *testing.T) {
	onGateAndBulkhead(t, 16, false, func(s *scene) {
		s.start(1, forever)
		s.workers(2, 100*ms)
		s.start(16, 0)
		for elapsed := time.Duration(0); elapsed < time.Hour; elapsed += 3 * time.Second {
			if s.servedIn(3*time.Second) == 0 {
				s.Fatalf("after %v, nobody was admitted for 3 s", elapsed)
			}
		}
	})
}

func TestAWaiterThatCanBeServedIsNotKeptByOneThatCannot(t *testing.T) {
	for _, sheds := range []bool{false, true} {
		onGateAndBulkhead(t, 10, sheds, func(s *scene) {
			s.start(1, forever)
			s.workers(2, 100*ms)
			s.start(10, 0)
			time.Sleep(20 * time.Minute)
			s.wantServedWithin(2*time.Minute, 9)
		})
	}
}

func TestAStuckWaiterDoesNotMakeALimiterShedItsBursts(t *testing.T) {
	onGateAndBulkhead(t, 16, true, func(s *scene) {
		s.start(1, forever)
		s.start(16, 0)
		const bursts, size = 30, 100
		for range bursts {
			for range size {
				s.callers.Go(func() { s.light(10 * ms) })
			}
			time.Sleep(time.Second)
		}
		if served := s.served.Load(); served != bursts*size {
			s.Errorf("%d of %d were served", served, bursts*size)
		}
	})
}

func TestASlowSpellOnACrowdedLimiterDoesNotCostLightCallersForGood(t *testing.T) {
	onGateAndBulkhead(t, 4, false, func(s *scene) {
		s.workers(8, 10*time.Second)
		s.loop(0, func() { _ = s.call(4, ms) })
		time.Sleep(1000 * time.Second)
		s.hold.Store(int64(100 * ms))
		s.loop(0, func() { _ = s.call(1, 5*time.Second) })
		time.Sleep(5 * time.Minute)
		const possible = 3 * 600 // a minute, on the units that the slow caller leaves
		if served := s.servedIn(5*time.Minute) / 5; served < possible*8/10 {
			s.Errorf("%d light calls were served a minute, of %d", served, possible)
		}
	})
}

// The quick calls make each long window look as if the slow holders were stuck.
func TestAHeavyWaiterIsServedAmongQuickCallsAndSlowOnes(t *testing.T) {
	const slow = 20 * time.Second
	onGateAndBulkhead(t, 10, false, func(s *scene) {
		s.workers(2, 100*ms)
		for i := range 3 {
			s.loop(slow/3*time.Duration(i), func() { _ = s.call(1, slow) })
		}
		time.Sleep(slow)
		s.wantServedWithin(200*slow, 10)
	})
}
