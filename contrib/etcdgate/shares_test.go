package etcdgate

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/permitgate/permitgate"
)

const ttl = 10 * time.Second

func TestIdleMembersSplitTheLimitEvenly(t *testing.T) {
	simulate(t, 30, ttl, func(s *sim) {
		first := s.join()
		if first.share() != 30 {
			s.Fatalf("Join returned with a share of %d", first.share())
		}
		for _, p := range append(s.joinMany(2), first) {
			s.within(200*ms, "a third", p.has(10))
		}
	})
}

func TestTheLargestLimitIsShared(t *testing.T) {
	simulate(t, math.MaxInt64, ttl, func(s *sim) {
		for _, p := range s.joinMany(2) {
			p.load(3, math.MaxInt64, 10*ms)
			defer s.within(3*time.Second, "a call", func() bool { return p.admitted.Load() > 0 })
		}
	})
}

func TestOneBusyMemberGetsTheLimitWithinASecond(t *testing.T) {
	for _, members := range []int{2, 3, 12} {
		t.Run(fmt.Sprint(members, " members"), func(t *testing.T) {
			simulate(t, 40, ttl, func(s *sim) {
				all := s.joinMany(members)
				// Each takes over from the last the moment that it has the limit, with no
				// time to save up writes.
				for i := range 8 {
					p := all[i%members]
					stop := p.load(50, 1, 100*ms)
					s.within(time.Second, "95% of the limit", func() bool { return p.Snapshot().Active >= 38 })
					stop()
				}
			})
		})
	}
}

func TestStaleRecordsDoNotKeepTheLimitFromABusyMember(t *testing.T) {
	// Weights of earlier callers, which stay in the records for as long as nobody minds.
	for name, c := range map[string]struct{ idle, busy, limitThen int64 }{
		"the busy one had only spare units": {11, 0, 12},
		"two grains that add up":            {7, 5, 12},
		"a weight that is now too heavy":    {12, 13, 13},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, c.limitThen, ttl, func(s *sim) {
				idle, busy := s.join(), s.join()
				stopIdle, stopBusy := idle.load(2, c.idle, 50*ms), busy.load(min(2, int(c.busy)), c.busy, 50*ms)
				time.Sleep(2 * time.Second)
				wantError(s, idle.SetLimit(s.ctx, 12), nil)
				stopIdle()
				stopBusy()
				busy.load(12, 1, time.Second)
				s.within(time.Second, "the whole limit", busy.has(12))
			})
		})
	}
}

func TestSteadyLoadUsesTheLimitFairlyWithNoWrites(t *testing.T) {
	for name, c := range map[string]struct {
		callers []int
		hold    time.Duration
		want    []int64
	}{
		"all busy":       {[]int{40, 40, 40}, 400 * ms, []int64{10, 10, 10}},
		"one busy":       {[]int{0, 40, 0}, 400 * ms, []int64{0, 30, 0}},
		"one light":      {[]int{4, 20, 40}, 400 * ms, []int64{4, 13, 13}},
		"an exact fit":   {[]int{5, 10, 15}, 400 * ms, []int64{5, 10, 15}},
		"holds of 2 s":   {[]int{40, 40, 40}, 2 * time.Second, []int64{10, 10, 10}},
		"holds of 7.3 s": {[]int{40, 40, 40}, 7300 * ms, []int64{10, 10, 10}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 30, ttl, func(s *sim) {
				all := s.joinMany(3)
				time.Sleep(time.Second)
				for i, p := range all {
					p.load(c.callers[i], 1, c.hold)
				}
				time.Sleep(2*time.Second + 2*c.hold)
				writes := s.store.writeCount()
				if use := s.use(ttl, all...); use < 0.97 {
					s.Errorf("used %.3f of the limit", use)
				}
				if writes = s.store.writeCount() - writes; writes > 0 {
					s.Errorf("%d writes", writes)
				}
				for i, p := range all {
					if p.share() != c.want[i] {
						s.Errorf("member %d has %d, want %d", i, p.share(), c.want[i])
					}
				}
			})
		})
	}
}

func TestEqualWeightsStrandNoMoreThanTheLimitDoes(t *testing.T) {
	simulate(t, 30, ttl, func(s *sim) {
		all := s.joinMany(3)
		for _, p := range all {
			p.load(10, 4, 50*ms)
		}
		time.Sleep(2 * time.Second)
		if use := s.use(time.Second, all...); use < 27.9/30 {
			s.Errorf("used %.1f units, want 28", use*30)
		}
	})
}

func TestAShareIsGivenUpOnlyAsItsUnitsAreFreed(t *testing.T) {
	simulate(t, 10, ttl, func(s *sim) {
		a := s.join()
		a.start(7, 20*time.Second)
		a.start(3, 10*time.Second)
		b := s.join()
		b.load(20, 1, 100*ms)
		time.Sleep(9900 * ms)
		if n := b.admitted.Load(); n > 0 {
			s.Fatalf("%d calls were admitted on held units", n)
		}
		s.within(600*ms, "the 3 freed units", b.has(3))
		s.within(11*time.Second, "all units", b.has(10))
	})
}

func TestNobodyStarvesWithMoreMembersThanUnits(t *testing.T) {
	for name, c := range map[string]struct {
		limit, members int
		heldForever    []int64 // by the first members
		hold, patience time.Duration
	}{
		"1 unit":                {1, 5, nil, 80 * ms, 3 * time.Second},
		"3 units":               {3, 10, nil, 80 * ms, 3 * time.Second},
		"slow calls":            {2, 5, nil, 1500 * ms, 12 * time.Second},
		"3 of 4 held for ever":  {4, 4, []int64{3}, 80 * ms, 3 * time.Second},
		"1 of 2 held for ever":  {2, 5, []int64{1}, 80 * ms, 4 * time.Second},
		"two that never let go": {5, 6, []int64{2, 2}, 80 * ms, 4 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, int64(c.limit), ttl, func(s *sim) {
				all := s.joinMany(c.members)
				for i, weight := range c.heldForever {
					all[i].start(weight, forever)
					s.within(3*time.Second, "the holder", func() bool { return all[i].admitted.Load() == 1 })
				}
				for _, p := range all {
					p.load(3, 1, c.hold)
				}
				time.Sleep(c.patience)
				for round := range 2 {
					for _, p := range all {
						p.admitted.Store(0)
					}
					time.Sleep(c.patience)
					for i, p := range all {
						if p.admitted.Load() == 0 {
							s.Errorf("round %d: member %d was not served in %v", round, i, c.patience)
						}
					}
				}
			})
		})
	}
}

func TestACallerHeavierThanItsShareWaitsForABiggerOne(t *testing.T) {
	for hold, patience := range map[time.Duration]time.Duration{20 * ms: 2 * time.Second, 3 * time.Second: 40 * time.Second} {
		t.Run(fmt.Sprint("behind holds of ", hold), func(t *testing.T) {
			simulate(t, 12, ttl, func(s *sim) {
				all := s.joinMany(3)
				for _, p := range all {
					p.load(15, 1, hold)
					time.Sleep(hold / 3)
				}
				time.Sleep(2 * time.Second)
				result := all[0].start(12, 10*ms)
				s.within(patience, "the heavy call", func() bool { return len(result) > 0 })
				wantError(s, <-result, nil)
				s.within(2*time.Second+hold, "fair shares again", all[1].has(4))
			})
		})
	}
}

func TestAHeavyCallerThatCannotFitHoldsUpNoOtherMember(t *testing.T) {
	simulate(t, 4, ttl, func(s *sim) {
		holder := s.join()
		holder.start(3, 30*time.Second)
		heavy, light := s.join(), s.join()
		result := heavy.start(2, 10*ms)
		light.load(3, 1, 20*ms)
		time.Sleep(2 * time.Second)
		if use := s.use(20*time.Second, light); use < 0.24 {
			s.Errorf("the free unit was in use for %.2f of the time", 4*use)
		}
		s.within(9*time.Second, "the heavy call, once the holder is done", func() bool { return len(result) > 0 })
	})
}

func TestAHeavyCallerThatItsOwnMemberKeepsBackDoesNotKeepTheTurn(t *testing.T) {
	simulate(t, 4, ttl, func(s *sim) {
		a := s.join(WithGate(permitgate.WithMaxBypass(permitgate.Unbounded)))
		a.load(12, 1, 20*ms)
		time.Sleep(100 * ms)
		a.start(4, 10*ms)
		time.Sleep(time.Second)
		result := s.join().start(1, 10*ms)
		s.within(5*time.Second, "the other member's call", func() bool { return len(result) > 0 })
	})
}

func TestRefusedCallersCountAsDemand(t *testing.T) {
	for name, ask := range map[string]func(*process) error{
		"Do":     func(p *process) error { return p.work(p.sim.ctx, 3, 0) },
		"Screen": func(p *process) error { return p.Screen(permitgate.Request{Weight: 3}) },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 10, ttl, func(s *sim) {
				s.join().load(20, 1, 20*ms)
				time.Sleep(time.Second)
				p := s.join(WithGate(permitgate.WithQueueCapacity(0)))
				wantError(s, ask(p), permitgate.ErrQueueFull)
				s.within(500*ms, "room", func() bool { return ask(p) == nil })
			})
		})
	}
}

func TestMovingDemandCostsAtMostFourWritesASecondForEachMember(t *testing.T) {
	for every, leastUse := range map[time.Duration]float64{time.Second: 0.85, 200 * ms: 0.4} {
		t.Run(fmt.Sprint("every ", every), func(t *testing.T) {
			const members, length = 10, 5 * time.Second
			simulate(t, 4*members, ttl, func(s *sim) {
				all, random := s.joinMany(members), rand.New(rand.NewPCG(1, 2))
				time.Sleep(2 * time.Second)
				writes, use := s.store.writeCount(), 0.0
				for range length / every {
					var stops []func()
					for _, i := range random.Perm(members)[:4] {
						stops = append(stops, all[i].load(16, 1, 100*ms))
					}
					use += s.use(every, all...) / float64(length/every)
					for _, stop := range stops {
						stop()
					}
				}
				rate := float64(s.store.writeCount()-writes) / length.Seconds() / members
				if s.Logf("%.2f writes a second each, and %.2f of the limit in use", rate, use); rate > 4 || use < leastUse {
					s.Fail()
				}
			})
		})
	}
}
