package protocol

import (
	"slices"
	"testing"
	"time"

	"github.com/permitgate/permitgate/contrib/etcdgate/internal/plan"
)

// The plan was made before the other member came and lost its lease, so only the
// write's reply shows the orphan.
func TestAClaimCountsOnlyAsFarAsItFitsBesideOrphans(t *testing.T) {
	s := joined(t)
	s.otherWrites(plan.Member{Demand: 10})
	s.acknowledge(s.expect(Write))
	s.otherWrites(plan.Member{})
	grow := s.expect(Write)
	s.store(MemberKey(other), Record{Member: plan.Member{Share: 4}}.Encode())
	s.store(ShadowKey(9), Shadow{Share: 5, TTL: 10}.Encode())
	s.acknowledge(grow)
	s.wantShare(1)
}

func TestAnOrphanIsSweptOnlyWhenItsStopwatchShowsItsWholeTTL(t *testing.T) {
	s := joined(t)
	shadow := s.store(ShadowKey(other), Shadow{Share: 5, TTL: 3, Stopwatch: 77}.Encode())
	s.machine.Changed([]Entry{shadow})
	s.pass(0)
	s.reply(s.expect(Age), Reply{Age: 2 * time.Second})
	s.pass(retryAfter)
	if slices.ContainsFunc(s.calls, func(c Call) bool { return c.Kind == Sweep }) {
		t.Fatalf("it makes the calls %+v", s.calls)
	}
	s.reply(s.expect(Age), Reply{Age: 3 * time.Second})
	if c := s.expect(Sweep); c.Key != shadow.Key || c.Guard != shadow.Revision || c.Stopwatch != 77 {
		t.Fatalf("it sweeps with %+v", c)
	}
}
