package etcdgate

import (
	"testing"
	"time"

	"github.com/permitgate/permitgate/contrib/etcdgate/internal/protocol"
)

// wantLimit waits for any change to happen, and then asks every member.
func (s *sim) wantLimit(want int64, all ...*process) {
	s.Helper()
	time.Sleep(time.Second)
	for _, p := range all {
		if got := p.Snapshot().Limit; got != want {
			s.Fatalf("a member has the limit %d, want %d; the store has\n%s", got, want, s.store)
		}
	}
}

// redeploy stops a replica, and then starts it with that number in Join.
func (s *sim) redeploy(all []*process, i int, limit int64) {
	s.Helper()
	wantError(s, all[i].Leave(s.ctx), nil)
	time.Sleep(time.Second)
	all[i] = s.joinWith(limit)
	all[i].load(40, 1, 100*ms)
}

func TestAChangedNumberTakesEffectBeforeJoinReturns(t *testing.T) {
	for _, crash := range []bool{false, true} {
		simulate(t, 30, ttl, func(s *sim) {
			if old := s.join(); crash {
				old.kill()
			} else {
				wantError(s, old.Leave(s.ctx), nil)
			}
			p := s.joinWith(5)
			if got := p.Snapshot(); got.Limit != 5 || got.Capacity > 5 {
				s.Fatalf("the member is at %+v", got)
			}
			s.within(ttl+time.Second, "the whole limit", p.has(5))
		})
	}
}

func TestALimitFromSetLimitStandsUntilTheNumberChanges(t *testing.T) {
	simulate(t, 30, ttl, func(s *sim) {
		all := s.joinMany(1)
		wantError(s, all[0].SetLimit(s.ctx, 12), nil)
		s.redeploy(all, 0, 30)
		s.wantLimit(12, all...)
		s.store.delete(protocol.LimitKey) // it is put back with its number
		s.wantLimit(12, all...)
		s.redeploy(all, 0, 30)
		s.wantLimit(12, all...)
		s.redeploy(all, 0, 20)
		s.wantLimit(20, all...)
	})
}

func TestARollingDeployHasTheNewNumberFromItsFirstReplica(t *testing.T) {
	for _, next := range []int64{5, 40} {
		simulate(t, 30, ttl, func(s *sim) {
			all := s.joinMany(3)
			s.redeploy(all, 0, next)
			s.wantLimit(next, all...)
			s.redeploy(all, 1, 30) // a replica of the old code restarts
			s.wantLimit(next, all...)
			s.redeploy(all, 2, next)
			s.wantLimit(next, all...)
			all[1].kill() // the last of the old code crashes, and only its shadow is left as it restarts
			time.Sleep(ttl / 2)
			s.store.delete(s.store.keyNames()[2])
			all[1] = s.joinWith(30)
			s.wantLimit(next, all...)
			s.redeploy(all, 1, next)
			s.wantLimit(next, all...)
		})
	}
}

func TestADeployEndsOnTheNewNumberAlthoughTheLastOldReplicaRestarted(t *testing.T) {
	simulate(t, 30, ttl, func(s *sim) {
		all := s.joinMany(2)
		s.redeploy(all, 0, 5)
		s.redeploy(all, 1, 30) // this cannot be told from the start of a deploy of 30
		s.wantLimit(30, all...)
		s.redeploy(all, 1, 5)
		s.wantLimit(5, all...)
	})
}

func TestARollbackEndsOnTheOldNumber(t *testing.T) {
	simulate(t, 30, ttl, func(s *sim) {
		all := s.joinMany(3)
		s.redeploy(all, 0, 5)
		s.redeploy(all, 1, 5)
		s.redeploy(all, 1, 30)
		s.wantLimit(5, all...)
		s.redeploy(all, 0, 30)
		s.wantLimit(30, all...)
	})
}

// The first release recorded no number, so its limit may be from SetLimit.
func TestALimitThatTheFirstReleaseStoredStandsUntilTheNumberChangesAgain(t *testing.T) {
	simulate(t, 30, ttl, func(s *sim) {
		s.store.put(protocol.LimitKey, `{"version":1,"limit":12}`)
		all := s.joinMany(2)
		s.wantLimit(12, all...)
		s.store.put(protocol.LimitKey, `{"version":1,"limit":14}`)
		s.wantLimit(14, all...)
		s.redeploy(all, 0, 5)
		s.wantLimit(5, all...)
	})
}

func TestALimitThatAToolSetStandsAfterTheToolHasLeft(t *testing.T) {
	for _, number := range []int64{1, 12} {
		simulate(t, 30, ttl, func(s *sim) {
			all, tool := s.joinMany(2), s.joinWith(number)
			wantError(s, tool.SetLimit(s.ctx, 12), nil)
			wantError(s, tool.Leave(s.ctx), nil)
			s.wantLimit(12, all...)
			s.redeploy(all, 0, 30)
			s.wantLimit(12, all...)
			s.redeploy(all, 0, 20)
			s.wantLimit(20, all...)
		})
	}
}

// cutOffUntilOthersForget cuts the member off until its key and its shadow have gone, does
// something meanwhile, and lets it rejoin.
func (p *process) cutOffUntilOthersForget(meanwhile func()) {
	p.sim.Helper()
	p.set(faults{cut: true})
	time.Sleep(2 * ttl)
	meanwhile()
	p.set(faults{})
	p.sim.within(ttl, "rejoining", func() bool { return p.Snapshot().Err == nil })
}

func TestADeployGetsItsNumberBackWhenItsOnlyReplicaRejoins(t *testing.T) {
	simulate(t, 30, ttl, func(s *sim) {
		old, deployed := s.join(), s.joinWith(5)
		for range 2 {
			deployed.cutOffUntilOthersForget(func() { s.wantLimit(30, old) })
			s.wantLimit(5, old, deployed)
		}
		old.cutOffUntilOthersForget(func() {})
		s.wantLimit(5, old, deployed)
	})
}

func TestAMemberThatRejoinsUndoesNeitherSetLimitNorALaterDeploy(t *testing.T) {
	simulate(t, 30, ttl, func(s *sim) {
		old, deployed := s.join(), s.joinWith(5)
		deployed.cutOffUntilOthersForget(func() { wantError(s, old.SetLimit(s.ctx, 12), nil) })
		s.wantLimit(12, old, deployed)
	})
	simulate(t, 30, ttl, func(s *sim) {
		old, deployed := s.join(), s.joinWith(5)
		wantError(s, old.Leave(s.ctx), nil)
		time.Sleep(time.Second)
		deployed.cutOffUntilOthersForget(func() { s.joinWith(30) })
		s.wantLimit(30, deployed)
	})
}
