package etcdgate

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/contrib/etcdgate/internal/protocol"
)

// busy returns members that use all of the limit in equal parts, with work that is slow to stop.
func (s *sim) busy(n int) []*process {
	s.Helper()
	s.stopping = s.slowestStop()
	all := s.joinMany(n)
	s.within(2*time.Second, "equal parts", allHave(s.limit/int64(n), all...))
	for _, p := range all {
		p.load(int(s.limit), 1, 300*ms)
	}
	time.Sleep(time.Second)
	return all
}

func allHave(share int64, all ...*process) func() bool {
	return func() bool {
		return !slices.ContainsFunc(all, func(p *process) bool { return p.share() != share || p.Snapshot().Err != nil })
	}
}

func TestWhenAllLeasesEndEarlyTheLimitHoldsAndMembersAreSoonBack(t *testing.T) {
	for _, stopwatchesToo := range []bool{false, true} {
		simulate(t, 12, 10*time.Second, func(s *sim) {
			all := s.busy(3)
			all[0].set(faults{delay: 200 * ms}) // so that the others rejoin first
			s.store.endLeases(stopwatchesToo)
			s.within(time.Second, "the cancellation", func() bool { return all[0].cancelled.Load() == 4 })
			s.within(s.ttl/2, "thirds, and no orphans", func() bool { return allHave(4, all...)() && len(s.store.allKeyNames()) == 7 })
			if leases := s.store.leaseCount(); leases != 6 {
				s.Fatalf("%d leases are left", leases)
			}
		})
	}
}

// The member cannot hear that its lease has ended, so it works on until its deadline.
func TestTheShareOfACutOffMemberWhoseLeaseEndsEarlyIsHeldBackUntilItsWorkHasStopped(t *testing.T) {
	for _, stopwatchesToo := range []bool{false, true} {
		atEachPhase(t, func(s *sim, phase time.Duration) {
			s.stopping = s.slowestStop()
			a := s.join()
			a.start(6, forever)
			b := s.join()
			taken := b.start(6, 0)
			time.Sleep(phase)
			a.set(faults{cut: true})
			s.store.endLeases(stopwatchesToo)
			s.within(s.ttl+500*ms, "the other's taking over", func() bool { return len(taken) > 0 })
		})
	}
}

func TestAMemberThatStartsLongAfterACrashWaitsForNothing(t *testing.T) {
	simulate(t, 6, 10*time.Second, func(s *sim) {
		s.join().kill()
		time.Sleep(time.Hour)
		p := s.join()
		s.within(100*ms, "the whole limit", p.has(6))
		wantError(s, p.Leave(s.ctx), nil)
		if keys, leases := s.store.allKeyNames(), s.store.leaseCount(); len(keys) != 1 || leases != 0 {
			s.Fatalf("the keys %v and %d leases are left", keys, leases)
		}
	})
}

func TestAnUnreadableOrphanHoldsBackEverythingForOneTTL(t *testing.T) {
	simulate(t, 6, ttl, func(s *sim) {
		p := s.join()
		s.store.put(protocol.ShadowKey(0xfff), "{")
		if time.Sleep(ttl); p.share() != 0 {
			s.Fatalf("the member is at %+v", p.Snapshot())
		}
		s.within(500*ms, "the whole limit", p.has(6))
	})
}

func TestMembersAreWithinTheLimitOneTTLAfterARestore(t *testing.T) {
	for _, bump := range []int64{0, 1_000_000} {
		t.Run(fmt.Sprint("bump ", bump), func(t *testing.T) {
			simulate(t, 12, 10*time.Second, func(s *sim) {
				s.stopping = s.slowestStop()
				a, b := s.join(), s.join()
				stop := a.load(20, 1, 300*ms)
				s.within(2*time.Second, "all for the first", a.has(12))
				restore := s.store.backUp()
				stop()
				for range 20 { // so that the revision does not soon catch up
					wantError(s, a.SetLimit(s.ctx, 12), nil)
				}
				for range 12 {
					b.start(1, forever)
				}
				s.within(3*time.Second, "all for the second", b.has(12))

				s.restoring(restore, bump)
				c := s.join()
				c.load(20, 1, 300*ms)
				s.within(2*time.Second, "all for a third", c.has(12))
				if s.checkBooks(a, b, c); b.cancelled.Load() != 12 {
					s.Fatalf("%d calls were cancelled", b.cancelled.Load())
				}
				wantError(s, a.SetLimit(s.ctx, 9), nil)
				s.within(100*ms, "the new limit", func() bool { return a.Snapshot().Limit == 9 && b.Snapshot().Limit == 9 })
			})
		})
	}
}

func TestARestoreThatKeepsAMembersClaimCancelsNothing(t *testing.T) {
	simulate(t, 6, ttl, func(s *sim) {
		p := s.join()
		p.start(1, forever)
		restore := s.store.backUp()
		s.store.put(strayKey, "")
		time.Sleep(100 * ms)
		restore(0)
		wantUndisturbed(s, p)
	})
}

func TestAHealthyWatchIsKept(t *testing.T) {
	simulate(t, 6, ttl, func(s *sim) {
		a := s.join()
		for range 10 {
			wantError(s, s.join().Leave(s.ctx), nil)
			time.Sleep(ttl / 2)
		}
		if n := a.watches.Load(); n != 1 {
			s.Fatalf("it started %d watches", n)
		}
		a.set(faults{deaf: true})
		s.join()
		s.within(ttl, "a new watch in place of a silent one", func() bool { return a.watches.Load() == 2 })
	})
}

func TestAMemberAttachesItsKeyAgain(t *testing.T) {
	simulate(t, 6, ttl, func(s *sim) {
		p := s.join()
		p.start(1, forever)
		key := s.store.keyNames()[1]
		s.store.detach(key)
		s.within(100*ms, "a lease on the key", func() bool { return s.store.get(key).Lease != 0 })
		wantUndisturbed(s, p)
	})
}

func TestTheShareOfADeadMemberWhoseKeyHasNoLeaseReturns(t *testing.T) {
	simulate(t, 6, ttl, func(s *sim) {
		all := s.joinMany(2)
		time.Sleep(time.Second)
		all[0].kill()
		s.store.detach(s.store.keyNames()[1])
		s.within(ttl+time.Second, "the whole limit", all[1].has(6))
	})
}

// A member of the first release neither attaches its key again nor has a shadow.
func TestAKeyWithNoLeaseStaysWhileItsMemberLives(t *testing.T) {
	simulate(t, 6, ttl, func(s *sim) {
		var lease int64
		s.store.locked(func() { lease = s.store.grant(5 * ttl) })
		s.store.put(protocol.MemberKey(lease), `{"version":1,"share":4,"demand":4,"heaviest":1,"grain":1,"pinned":0,"turn":1}`)
		p := s.join()
		if time.Sleep(5*ttl - 100*ms); p.share() != 2 {
			s.Fatalf("the member is at %+v", p.Snapshot())
		}
		s.within(1500*ms, "the whole limit", p.has(6))
	})
}

func TestAStrayKeyDisturbsNobodyAndIsLeftAlone(t *testing.T) {
	simulate(t, 6, ttl, func(s *sim) {
		s.store.put(strayKey, `{"version":1,"limit":30}`)
		p := s.join()
		p.start(1, forever)
		s.store.put("/members/note", "back soon")
		wantUndisturbed(s, p)
		if keys := s.store.keyNames(); len(keys) != 4 || p.Snapshot().Members != 1 {
			s.Fatalf("the keys are %v, and the member is at %+v", keys, p.Snapshot())
		}
	})
}

func wantRefusal(s *sim, err, cause error) {
	s.Helper()
	wantError(s, err, cause)
	wantError(s, err, permitgate.ErrOverloaded)
	if outcome := permitgate.OutcomeOf(err); outcome != "unavailable" {
		s.Fatalf("metrics count %v as %q, which is not overload", err, outcome)
	}
}

func TestAMemberThatCannotWriteSaysSoAndThenRefusesWhatItsShareCannotServe(t *testing.T) {
	simulate(t, 6, 10*time.Second, func(s *sim) {
		all := s.joinMany(2)
		s.within(time.Second, "halves", allHave(3, all...))
		s.store.setFull(true)
		p := all[0]
		heavy := p.start(4, 0)
		s.within(s.ttl/2, "the stall", func() bool { return p.Levels().Reason == "stalled" })
		for start := time.Now(); time.Since(start) < s.ttl-100*ms; time.Sleep(protocol.Tick) { // through several renewals
			if err := p.Snapshot().Err; !strings.Contains(fmt.Sprint(err), errNoSpace.Error()) || len(heavy) > 0 {
				s.Fatalf("after %v the error is %v, and %d callers have an answer", time.Since(start), err, len(heavy))
			}
		}
		s.within(200*ms, "an answer", func() bool { return len(heavy) > 0 })
		wantRefusal(s, <-heavy, ErrStalled)
		wantError(s, p.work(s.ctx, 3, 0), nil)

		s.store.setFull(false)
		s.within(time.Second, "the end of the stall", func() bool { return p.Snapshot().Err == nil })
		wantError(s, p.work(s.ctx, 4, 0), nil)
	})
}

func TestWritesThatFailForAThirdOfTheTTLAreNoStall(t *testing.T) {
	simulate(t, 6, 10*time.Second, func(s *sim) {
		all := s.joinMany(2)
		s.within(time.Second, "halves", allHave(3, all...))
		s.store.setFull(true)
		time.AfterFunc(s.ttl/3, func() { s.store.setFull(false) })
		for heavy := all[0].start(4, 0); len(heavy) == 0; time.Sleep(protocol.Tick) {
			wantError(s, all[0].Snapshot().Err, nil)
		}
	})
}

func TestAMemberWhoseUnitsAreNeverGivenUpSaysSoAndRefusesNobody(t *testing.T) {
	for name, c := range map[string]struct{ key, value string }{
		"by a member":  {protocol.MemberKey(1), `{"version":1,"share":6,"demand":0,"heaviest":0,"grain":0,"pinned":0,"turn":1}`},
		"by an orphan": {protocol.ShadowKey(1), `{"version":1,"share":6,"ttl":3600}`},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 6, ttl, func(s *sim) {
				s.store.locked(func() { s.store.commit(protocol.Entry{Key: c.key, Value: c.value, Lease: s.store.grant(forever)}) })
				p := s.join()
				time.Sleep(2 * ttl)
				wantError(s, p.Snapshot().Err, nil) // it has no callers
				waiting := p.start(1, 0)
				time.Sleep(ttl * 3 / 2)
				wantError(s, p.Snapshot().Err, nil)
				time.Sleep(3 * ttl)
				wantError(s, p.Snapshot().Err, ErrStalled)
				s.store.delete(c.key)
				wantError(s, <-waiting, nil)
				wantError(s, p.Snapshot().Err, nil)
			})
		})
	}
}

func TestTheCallersOfACutOffMemberGetAnAnswer(t *testing.T) {
	for ttl, patience := range map[time.Duration]time.Duration{2 * time.Second: 2 * time.Second, time.Minute: 10 * time.Second} {
		for fallback, opts := range [][]Option{nil, {WithFallbackShare(1)}} {
			simulate(t, 6, ttl, func(s *sim) {
				p := s.join(opts...)
				p.set(faults{cut: true})
				for p.Snapshot().Err == nil {
					time.Sleep(protocol.Tick)
				}
				start := time.Now()
				wantRefusal(s, p.work(s.ctx, 2, 0), ErrCutOff)
				if waited := time.Since(start); (waited - patience).Abs() > 2*protocol.Tick {
					s.Fatalf("with a TTL of %v the caller waited %v", ttl, waited)
				}
				wantRefusal(s, p.Screen(permitgate.Request{Weight: 2}), ErrCutOff)
				if fallback > 0 {
					wantError(s, p.work(s.ctx, 1, 0), nil)
				}
				p.set(faults{})
				s.within(ttl, "rejoining", allHave(6, p))
				wantError(s, p.work(s.ctx, 2, 0), nil)
			})
		}
	}
}
