package main

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/contrib/etcdgate"
	"github.com/permitgate/permitgate/internal/testsupport/limitertest"
)

func TestAMemberKeepsEveryLimitersPromises(t *testing.T) {
	limitertest.Run(t, limitertest.Subject{
		New: func(t *testing.T, s limitertest.Settings) limitertest.Limiter {
			return newFleet(t, common, limitertest.Capacity).join(etcdgate.WithGate(limitertest.GateOptions.For(s)...)).Member
		},
		Close: func(l limitertest.Limiter) {
			ended, cancel := context.WithCancel(t.Context())
			cancel()
			_ = l.(*etcdgate.Member).Leave(ended)
		},
		RealTime: true,
		Allocs:   4,
	})
}

func TestOneBusyMemberGetsTheLimitWithinASecond(t *testing.T) {
	f := parallelFleet(t, 20)
	for _, r := range f.joinMany(3) {
		stop := r.load(25, 1, 200*ms)
		f.within(time.Second, "95% of the limit", func() bool { return r.Snapshot().Active >= 19 })
		stop()
	}
}

func TestSteadyLoadUsesTheLimitWithNoWrites(t *testing.T) {
	f := parallelFleet(t, 30)
	all := f.joinMany(3)
	for _, r := range all {
		r.load(20, 1, 200*ms)
	}
	var writes int64
	f.within(5*time.Second, "settling", func() bool {
		writes = f.writes()
		return f.use(time.Second, all) >= 0.97 && f.writes() == writes && all[0].has(10)() && all[1].has(10)()
	})
	// A stall is no steady load: holders that stand still get pinned, which takes writes.
	f.within(0, "five seconds of it", func() bool {
		before := writes
		use := f.use(5*time.Second, all)
		writes = f.writes()
		t.Logf("used %.3f of the limit, with %d writes", use, writes-before)
		return use >= 0.97 && writes == before
	})
}

func TestAShareIsGivenUpOnlyAsItsUnitsAreFreed(t *testing.T) {
	f := parallelFleet(t, 10)
	a := f.join()
	release7, release3 := a.hold(7), a.hold(3)
	b := f.join()
	b.load(12, 1, 200*ms)
	if time.Sleep(2 * time.Second); b.admitted.Load() > 0 {
		t.Fatal("a call was admitted on held units")
	}
	release3()
	f.within(time.Second, "the 3 freed units", b.has(3))
	release7()
	f.within(time.Second, "all units", b.has(10))
}

func TestALoweredLimitTakesEffectAsHoldersFinish(t *testing.T) {
	f := parallelFleet(t, 10)
	a, b := f.join(), f.join()
	release := a.hold(8)
	check(t, b.SetLimit(f.patient(), 4), nil)
	check(t, b.DoN(t.Context(), 5, nil), permitgate.ErrTooHeavy)
	f.within(time.Second, "the news", func() bool { return a.Snapshot().Limit == 4 })
	b.load(6, 1, 200*ms)
	f.within(2*time.Second, "a stop to admissions", b.has(0))
	if got := a.Snapshot(); got.Active != 8 || a.cancelled.Load() > 0 {
		t.Fatalf("the holder's member is at %+v", got)
	}
	release()
	f.within(time.Second, "the new limit", b.has(4))
	if got := f.join().Snapshot().Limit; got != 4 {
		t.Fatalf("a later member has a limit of %d", got)
	}
}

func TestNobodyStarvesWithMoreMembersThanUnits(t *testing.T) {
	t.Parallel()
	for name, heldForever := range map[string]int64{"all units move": 0, "behind a holder that never lets go": 3} {
		t.Run(name, func(t *testing.T) {
			f := parallelFleet(t, 1+heldForever)
			all := f.joinMany(5)
			if heldForever > 0 {
				all[0].hold(heldForever)
			}
			for _, r := range all {
				r.load(2, 1, 100*ms)
			}
			for range 2 {
				for _, r := range all {
					r.admitted.Store(0)
				}
				f.within(5*time.Second, "a turn for everyone", func() bool {
					return !slices.ContainsFunc(all, func(r *replica) bool { return r.admitted.Load() == 0 })
				})
			}
		})
	}
}

func TestACallerHeavierThanItsShareWaitsForABiggerOne(t *testing.T) {
	f := parallelFleet(t, 9)
	all := f.joinMany(3)
	for _, r := range all {
		r.load(5, 1, 50*ms)
	}
	f.within(2*time.Second, "a third", all[0].has(3))
	all[0].hold(9)
}

func TestALeavingMembersShareReturnsWithinHalfASecondOfItsDrain(t *testing.T) {
	f := parallelFleet(t, 6)
	a := f.join()
	release := a.hold(6)
	b := f.join()
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	check(t, a.Leave(ctx), context.DeadlineExceeded)
	if !b.has(0)() {
		t.Fatal("it gave up held units")
	}
	release()
	f.within(500*ms, "the share", b.has(6))
	check(t, a.Leave(t.Context()), nil)
	if keys := f.stored().Count; keys != 2 {
		t.Fatalf("%d keys are left", keys)
	}
}
