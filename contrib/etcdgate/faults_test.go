package etcdgate

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/contrib/etcdgate/internal/protocol"
)

// atEachPhase runs the test with a fault at each point between two renewals.
func atEachPhase(t *testing.T, test func(s *sim, phase time.Duration)) {
	for ttl, phases := range map[time.Duration][]time.Duration{2 * time.Second: {0, 1, 2, 3, 4, 5, 6}, 10 * time.Second: {1, 6}} {
		for _, phase := range phases {
			t.Run(fmt.Sprintf("TTL %v, phase %d", ttl, phase), func(t *testing.T) {
				simulate(t, 6, ttl, func(s *sim) { test(s, ttl/6+ttl/36*phase) })
			})
		}
	}
}

func TestACutOffMemberCancelsItsWorkBeforeItsLeaseExpiresAndRejoins(t *testing.T) {
	atEachPhase(t, func(s *sim, phase time.Duration) {
		a := s.join()
		running := a.start(6, forever)
		b := s.join()
		taken := b.start(6, s.ttl/4)
		time.Sleep(phase)

		a.set(faults{cut: true})
		s.within(s.ttl*3/4+protocol.Tick, "the cancellation", func() bool { return a.cancelled.Load() == 1 })
		wantError(s, <-running, context.Canceled)
		wantError(s, a.Snapshot().Err, ErrCutOff)
		if l := a.Levels(); l.Capacity != 0 || l.Reason != "cut_off" {
			s.Fatalf("levels are %+v", l)
		}
		waiting := a.start(1, 0)
		time.Sleep(s.ttl/4 - 2*protocol.Tick)
		if len(s.store.keyNames()) != 3 {
			s.Fatal("the lease expired less than a quarter of the TTL after the cancellation")
		}
		wantError(s, <-taken, nil)
		if len(waiting) > 0 {
			s.Fatalf("a call ended with %v while the member was cut off", <-waiting)
		}

		a.set(faults{})
		s.within(s.ttl, "rejoining", func() bool { return len(waiting) > 0 })
		wantError(s, <-waiting, nil)
	})
}

func TestAnOutageOfAThirdOfTheTTLCostsNothing(t *testing.T) {
	atEachPhase(t, func(s *sim, phase time.Duration) {
		p := s.join()
		p.start(1, forever)
		time.Sleep(phase)
		p.set(faults{cut: true})
		time.AfterFunc(s.ttl/3, func() { p.set(faults{}) })
		wantUndisturbed(s, p)
	})
}

func TestLostRenewalsAndASlowStoreCostNothing(t *testing.T) {
	simulate(t, 6, ttl, func(s *sim) {
		p := s.join()
		p.start(1, forever)
		p.mu.Lock()
		p.loseRenewals = 4
		p.mu.Unlock()
		wantUndisturbed(s, p)
		p.set(faults{delay: ttl / 5})
		wantUndisturbed(s, p)
	})
}

func wantUndisturbed(s *sim, p *process) {
	s.Helper()
	for start := time.Now(); time.Since(start) < s.ttl*3/2; time.Sleep(protocol.Tick) {
		if got := p.Snapshot(); got.Capacity != s.limit || got.Active != 1 || got.Err != nil {
			s.Fatalf("after %v the member is at %+v", time.Since(start), got)
		}
	}
}

func TestAMemberThatHearsNoRepliesKeepsItsShareOnlyWhileItHoldsUnits(t *testing.T) {
	simulate(t, 6, ttl, func(s *sim) {
		a := s.join()
		_, permit, err := permitgate.Acquire(s.ctx, a, permitgate.Request{Weight: 6})
		wantError(s, err, nil)
		b := s.join()
		a.set(faults{lostReplies: 1})
		time.Sleep(3 * ttl)
		if b.share() != 0 {
			s.Fatal("held units were given up")
		}
		permit.Release()
		s.within(time.Second, "the whole limit", b.has(6))
	})
}

func TestSharesReturnAtOnceAfterALongOutageThatKeptTheLeases(t *testing.T) {
	simulate(t, 6, ttl, func(s *sim) {
		p := s.join()
		p.set(faults{cut: true})
		for range 4 {
			time.Sleep(ttl / 2)
			s.store.elect()
		}
		p.set(faults{})
		s.within(ttl/6, "the share", p.has(6))
	})
}

func TestAKilledMembersShareReturnsWithinTheTTLAndASecond(t *testing.T) {
	atEachPhase(t, func(s *sim, phase time.Duration) {
		s.store.lateness = 500 * ms
		all := s.joinMany(2)
		time.Sleep(phase)
		all[0].kill()
		s.within(s.ttl+time.Second, "the whole limit", all[1].has(6))
	})
}

func TestAPausedMemberAdmitsNobodyPastItsDeadline(t *testing.T) {
	simulate(t, 6, ttl, func(s *sim) {
		a := s.join()
		a.pause(3 * ttl)
		b := s.join()
		b.start(6, 3*ttl)
		time.Sleep(2 * ttl)
		if a.share() != 6 || b.admitted.Load() != 1 {
			s.Fatal("the test needs a gate that is still open on units that have moved")
		}
		result := a.start(1, 0)
		time.Sleep(3 * ttl / 2)
		if len(result) > 0 {
			s.Fatal("it admitted a caller on units that are not its own")
		}
		wantError(s, <-result, nil)
	})
}

// A pausedContext stops its caller between the gate's grant and the member's look at it,
// which is when a waiter checks its context for the last time.
type pausedContext struct {
	context.Context
	member *Member
	resume <-chan struct{}
}

func (c pausedContext) Err() error {
	if granted := c.member.Snapshot().Active == 1; granted {
		<-c.resume
	}
	return c.Context.Err()
}

func TestUnitsTakenBeforeALongPauseAreNotUsedAfterRejoining(t *testing.T) {
	simulate(t, 6, ttl, func(s *sim) {
		a := s.join()
		_, blocker, err := permitgate.Acquire(s.ctx, a, permitgate.Request{Weight: 6})
		wantError(s, err, nil)
		frozen, result := make(chan struct{}), make(chan error, 1)
		go func() {
			result <- a.Do(pausedContext{s.ctx, a.Member, frozen}, func(context.Context) error {
				a.admitted.Add(1)
				return nil
			})
		}()
		synctest.Wait()
		blocker.Release()
		a.set(faults{cut: true})
		b := s.join()
		b.start(6, 4*ttl)
		time.Sleep(2 * ttl)
		a.set(faults{})
		s.within(ttl, "rejoining", func() bool { return a.Snapshot().Err == nil })
		close(frozen)
		if synctest.Wait(); a.admitted.Load() > 0 {
			s.Fatal("the work ran")
		}
		wantError(s, <-result, nil)
	})
}

func TestWorkThatIgnoredItsCancellationIsClaimedOnRejoining(t *testing.T) {
	simulate(t, 6, ttl, func(s *sim) {
		a := s.join()
		_, permit, err := permitgate.Acquire(s.ctx, a, permitgate.Request{Weight: 4})
		wantError(s, err, nil)
		a.set(faults{cut: true})
		time.Sleep(2 * ttl)
		a.set(faults{})
		s.within(ttl, "rejoining", func() bool { return a.Snapshot().Err == nil })
		b := s.join()
		b.load(10, 1, 50*ms)
		time.Sleep(3 * time.Second)
		if b.share() != 2 {
			s.Fatalf("the other member has %d units, beside 4 held of 6", b.share())
		}
		permit.Release()
		s.within(time.Second, "the rest", b.has(6))
	})
}

func TestAFallbackShareKeepsACutOffMemberWorking(t *testing.T) {
	simulate(t, 6, ttl, func(s *sim) {
		s.lenient.Store(true)
		a, b := s.join(WithFallbackShare(2)), s.join()
		a.start(1, forever)
		b.load(10, 1, 500*ms)
		s.within(time.Second, "a share of 1", a.has(1))
		a.set(faults{cut: true})
		s.within(2*ttl, "the other's taking over", b.has(6))
		wantError(s, <-a.start(1, 0), nil)
		if got := a.Snapshot(); got.Capacity != 2 || got.Active != 1 {
			s.Fatalf("the member is at %+v", got)
		}
		wantError(s, a.Snapshot().Err, ErrCutOff)
		a.set(faults{})
		s.within(ttl, "one limit again", func() bool { return a.share() == 1 && b.share() == 5 })
	})
}

func TestAPausedMemberWakesToItsFallbackShare(t *testing.T) {
	simulate(t, 6, ttl, func(s *sim) {
		p := s.join(WithFallbackShare(2))
		p.set(faults{cut: true})
		p.pause(2 * ttl)
		time.Sleep(ttl)
		for range 6 {
			p.start(1, forever)
		}
		if time.Sleep(2 * ttl); p.admitted.Load() != 2 {
			s.Fatalf("it admitted %d", p.admitted.Load())
		}
	})
}

// No test can place an admission just before a shrink takes effect. But the resize
// to a fallback share admits a waiter itself, which a count taken sooner would miss.
func TestWhatIsHeldIsCountedAfterTheResize(t *testing.T) {
	simulate(t, 6, ttl, func(s *sim) {
		s.lenient.Store(true)
		s.join().start(6, forever)
		p := s.join(WithFallbackShare(1))
		p.start(1, forever)
		p.set(faults{lostReplies: 1})
		if time.Sleep(2 * ttl); p.admitted.Load() != 1 || len(s.store.keyNames()) != 3 {
			s.Fatalf("it admitted %d, and must keep its lease for them; the store has\n%s", p.admitted.Load(), s.store)
		}
	})
}

func TestAWatchThatIsCompactedOrFallsSilentIsReplaced(t *testing.T) {
	for name, compact := range map[string]bool{"compacted": true, "silent": false} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 6, ttl, func(s *sim) {
				a := s.join()
				time.Sleep(time.Second)
				a.set(faults{deaf: true})
				b, patience := s.join(), ttl
				if compact {
					s.store.compact()
					patience = time.Second
				}
				s.within(patience, "half", b.has(3))
			})
		})
	}
}

func TestMembersWhoseKeysAreDeletedStopAndStartAgain(t *testing.T) {
	simulate(t, 6, ttl, func(s *sim) {
		all := s.joinMany(2)
		wantError(s, all[0].SetLimit(s.ctx, 8), nil)
		all[0].start(1, forever)
		time.Sleep(time.Second)
		s.store.delete(s.store.keyNames()...)
		s.within(50*ms, "the cancellation", func() bool { return all[0].cancelled.Load() == 1 })
		s.within(3*time.Second, "halves of the last limit", func() bool { return all[0].share() == 4 && all[1].share() == 4 })
	})
}

func TestMembersSurviveAStoreThatStartsAgainEmpty(t *testing.T) {
	simulate(t, 6, ttl, func(s *sim) {
		all := s.joinMany(3)
		time.Sleep(time.Second)
		s.store.locked(func() {
			clear(s.store.keys)
			clear(s.store.leases)
			s.store.revision, s.store.log = 1, nil
		})
		s.within(2*ttl, "thirds", func() bool {
			return len(s.store.keyNames()) == 4 && all[0].share() == 2 && all[1].share() == 2 && all[2].share() == 2
		})
	})
}

func TestUnreadableDataStopsAMemberUntilItIsMended(t *testing.T) {
	for name, c := range map[string]struct{ key, value string }{
		"a corrupt limit": {"/limit", "thirty"},
		"a newer limit":   {"/limit", `{"version":2,"limit":6}`},
		"a newer member":  {"/members/0000000000000fff", `{"version":2,"share":"all"}`},
		"a newer key":     {"/other", `{"version":2}`},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 6, ttl, func(s *sim) {
				p := s.join(WithFallbackShare(1))
				running, waiting := p.start(6, time.Second), p.start(1, 0)
				s.store.put(c.key, c.value)
				wantError(s, <-waiting, ErrUnreadable)
				wantError(s, p.work(s.ctx, 1, 0), ErrUnreadable)
				wantError(s, p.Screen(permitgate.Request{}), ErrUnreadable)
				wantError(s, p.SetLimit(s.ctx, 9), ErrUnreadable)
				wantError(s, p.Snapshot().Err, ErrUnreadable)
				keys := len(s.store.keyNames())
				_, err := s.tryJoin()
				wantError(s, err, ErrUnreadable)
				wantError(s, <-running, nil)
				s.within(2*time.Second, "no claim", func() (none bool) {
					s.store.locked(func() { _, claimed := s.store.totals(); none = claimed == 0 })
					return none
				})
				if l := p.Levels(); l.Capacity != 0 || l.Reason != "unreadable" || len(s.store.keyNames()) != keys {
					s.Fatalf("levels are %+v, and keys %v", l, s.store.keyNames())
				}

				s.store.delete(c.key)
				s.within(2*time.Second, "the share", p.has(6))
			})
		})
	}
}

func TestAMemberMendsItsOwnKey(t *testing.T) {
	simulate(t, 6, ttl, func(s *sim) {
		p := s.join()
		s.store.put(s.store.keyNames()[1], "{")
		time.Sleep(2 * time.Second)
		wantError(s, p.work(s.ctx, 6, 0), nil)
	})
}

func TestACallerWhoseGrantRacesAShrinkKeepsIt(t *testing.T) {
	simulate(t, 6, ttl, func(s *sim) {
		a := s.join()
		_, blocker, err := permitgate.Acquire(s.ctx, a, permitgate.Request{Weight: 6})
		wantError(s, err, nil)
		frozen, result := make(chan struct{}), make(chan error, 1)
		go func() { result <- a.Do(pausedContext{s.ctx, a.Member, frozen}, nothing) }()
		synctest.Wait()
		blocker.Release()
		s.store.put(protocol.ShadowKey(0xfff), `{"version":1,"share":6,"ttl":60}`)
		s.within(time.Second, "no share", a.has(0))
		close(frozen)
		if synctest.Wait(); len(result) == 0 {
			s.Fatal("it was sent back to the queue")
		}
		wantError(s, <-result, nil)
	})
}
