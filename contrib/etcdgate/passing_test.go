package etcdgate

import (
	"testing"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/testsupport/limitertest"
)

func TestByDefaultLightCallersPassAndNobodyStarves(t *testing.T) {
	limitertest.Passing(t, 10, []time.Duration{20 * ms}, func(t *testing.T, test func(permitgate.Limiter)) {
		simulate(t, 10, ttl, func(s *sim) { test(s.join()) })
	})
}

func TestAWaiterThatOutweighsTheFallbackShareBlocksNobody(t *testing.T) {
	simulate(t, 10, ttl, func(s *sim) {
		a := s.join(WithFallbackShare(2), WithGate(permitgate.WithMaxBypass(4)))
		a.set(faults{cut: true})
		s.within(ttl, "the fallback", a.has(2))
		heavy := a.start(5, 0)
		for range 50 {
			light := a.start(1, 0)
			s.within(10*ms, "a light call", func() bool { return len(light) > 0 })
		}
		a.set(faults{})
		wantError(s, <-heavy, nil)
	})
}

func TestAHeavyCallerBehindItsOwnMembersStuckHolderHoldsUpNoMember(t *testing.T) {
	simulate(t, 8, ttl, func(s *sim) {
		own, other := s.join(), s.join()
		own.start(1, forever)
		time.Sleep(time.Second)
		own.load(8, 1, 20*ms)
		other.load(8, 1, 20*ms)
		own.start(8, 0)
		time.Sleep(5 * time.Second)
		if use := s.use(20*time.Second, own, other); use < 0.9 {
			s.Errorf("%.2f of the limit was in use", use)
		}
	})
}
