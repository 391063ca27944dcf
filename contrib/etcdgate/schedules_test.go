package etcdgate

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

var (
	schedules = flag.Uint64("schedules", 20, "how many schedules of faults to simulate")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first schedule")
)

// A seed fixes the faults, the load and the delays. It does not fix the order of
// goroutines that wake at the same virtual instant.
func TestTheLimitHoldsUnderAnyFaultsAndEveryoneIsServedAfterThem(t *testing.T) {
	for i := range *schedules {
		seed := *firstSeed + i
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 0))
			simulate(t, 1+random.Int64N(12), 2*time.Second, func(s *sim) {
				s.seed, s.store.lateness = seed, time.Duration(random.IntN(2))*500*ms
				s.stopping = s.slowestStop() * time.Duration(random.IntN(3)) / 2
				sc := &schedule{sim: s, random: random, stops: map[*process]func(){}, restore: s.store.backUp()}
				sc.run()
			})
		})
	}
}

type schedule struct {
	*sim
	random *rand.Rand
	all    []*process // that have not left or been killed
	ever   []*process
	stops  map[*process]func()

	restore func(bump int64) // the latest backup
}

func (s *schedule) run() {
	for range 2 + s.random.IntN(4) {
		s.add()
	}
	for range 40 {
		s.disturb(s.all[s.random.IntN(len(s.all))])
		for range s.random.IntN(20) {
			time.Sleep(23 * ms)
			s.checkBooks(s.ever...)
		}
	}

	for _, p := range s.ever {
		p.set(faults{})
		s.stops[p]()
	}
	time.Sleep(2 * s.ttl) // for dead members' leases, and calls that are still on their way
	s.within(2*s.ttl, "the end of all keys but the limit and those of the members", func() bool {
		return len(slices.DeleteFunc(s.store.allKeyNames(), func(key string) bool { return key == strayKey })) == 1+2*len(s.all)
	})
	time.Sleep(s.ttl / 2) // for a number in Join that was waiting for those keys to go
	limit := s.all[0].Snapshot().Limit
	for _, p := range s.all {
		p.admitted.Store(0)
		s.stops[p] = p.load(2, 1+s.random.Int64N(limit), 50*ms)
	}
	s.within(time.Duration(len(s.all))*1500*ms, "a turn for everyone", func() bool {
		return !slices.ContainsFunc(s.all, func(p *process) bool { return p.admitted.Load() == 0 })
	})
	for _, p := range s.all {
		s.stops[p]()
	}
	s.all[0].load(int(limit), 1, time.Second)
	s.within(1500*ms, "the whole limit for one busy member", s.all[0].has(limit))
}

func (s *schedule) add() {
	p := s.join()
	s.all, s.ever = append(s.all, p), append(s.ever, p)
	s.stops[p] = func() {}
	s.reload(p)
}

func (s *schedule) reload(p *process) {
	s.stops[p]()
	weight := 1 + s.random.Int64N(3)*s.random.Int64N(3)
	s.stops[p] = p.load(s.random.IntN(3)*s.random.IntN(4), weight, 40*ms<<s.random.IntN(8))
}

func (s *schedule) replace(p *process) {
	s.all = slices.DeleteFunc(s.all, func(other *process) bool { return other == p })
	s.add()
}

func (s *schedule) disturb(p *process) {
	chance := func() float64 { return float64(s.random.IntN(3)) / 5 }
	switch s.random.IntN(24) {
	case 0:
		p.set(faults{cut: true})
	case 1, 2, 3:
		p.set(faults{
			delay: 20 * ms << s.random.IntN(6), deaf: s.random.IntN(4) == 0,
			lostCalls: chance(), lostReplies: chance(), lateCalls: chance(),
		})
	case 4, 5:
		p.set(faults{})
	case 6: // a restart, or a change of leader
		for _, p := range s.all {
			p.set(faults{cut: true})
		}
		time.Sleep(time.Duration(s.random.IntN(2500)) * ms)
		s.store.elect()
		for _, p := range s.all {
			p.set(faults{})
		}
	case 7:
		s.store.compact()
	case 8:
		p.kill()
		s.replace(p)
	case 9:
		s.running.Go(func() { _ = p.Leave(s.ctx) })
		s.replace(p)
	case 10:
		ctx, cancel := context.WithTimeout(s.ctx, time.Second)
		defer cancel()
		_ = p.SetLimit(ctx, 1+s.random.Int64N(12))
	case 11, 12, 13, 14, 15, 16, 17:
		s.haveAccident(p)
	default:
		s.reload(p)
	}
}

const strayKey = "/limit.bak"

func (s *schedule) haveAccident(p *process) {
	keys := append(s.store.keyNames(), strayKey)
	anyKey := keys[s.random.IntN(len(keys))]
	switch s.random.IntN(9) {
	case 0, 1:
		s.store.endLeases(s.random.IntN(2) == 0)
	case 2: // one member's lease
		s.store.locked(func() { s.store.endLease(s.store.keys[anyKey].Lease) })
	case 3:
		s.restore = s.store.backUp()
	case 4:
		// A member has to reach the store to learn of a restore, or else not to reach it at all.
		for _, p := range s.ever {
			p.set(faults{cut: s.random.IntN(4) == 0})
		}
		s.restoring(s.restore, s.random.Int64N(2)*1000)
	case 5:
		s.store.setFull(true)
		for range s.random.IntN(150) {
			time.Sleep(23 * ms)
			s.checkBooks(s.ever...)
		}
		s.store.setFull(false)
	case 6:
		s.store.detach(anyKey)
	case 7:
		s.store.put(strayKey, `{"version":1,"limit":100}`)
	case 8: // the first replica of a deploy
		s.limit = 1 + s.random.Int64N(12)
		s.running.Go(func() { _ = p.Leave(s.ctx) })
		s.replace(p)
	}
}
