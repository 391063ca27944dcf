package protocol

import (
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/permitgate/permitgate/contrib/etcdgate/internal/plan"
)

// These are the interleavings that the limit depends on and that random schedules
// seldom reach. The simulation in package etcdgate covers the rest.

const (
	ttl   = 12 * time.Second
	own   = 1
	other = 2
)

// A script plays the store, one message at a time, to a member of a limit of 10.
type script struct {
	*testing.T
	machine  *Machine
	now      time.Duration
	revision int64
	keys     map[string]Entry
	status   Status
	calls    []Call // not yet expected, without those that keep the view fresh
	reads    []Call
}

// joined returns a script whose member has all 10 units.
func joined(t *testing.T) *script {
	s := &script{T: t, keys: map[string]Entry{}}
	s.store(LimitKey, Limit{Units: 10, Joined: 10}.Encode())
	s.machine = New(10, ttl, s.view())
	s.pass(0)
	s.reply(s.expect(Grant), Reply{Lease: own, TTL: ttl})
	s.acknowledge(s.expect(Write))
	s.wantShare(10)
	return s
}

func (s *script) view() View { return NewView(s.revision, slices.Collect(maps.Values(s.keys))) }

func (s *script) store(key, value string) Entry {
	s.revision++
	lease, _ := leaseIn(key, membersPrefix)
	s.keys[key] = Entry{Key: key, Value: value, Revision: s.revision, Lease: lease}
	return s.keys[key]
}

// otherWrites is seen by the member's watch.
func (s *script) otherWrites(m plan.Member) {
	s.machine.Changed([]Entry{s.store(MemberKey(other), Record{Member: m}.Encode())})
	s.pass(0)
}

func (s *script) pass(d time.Duration) {
	s.now += d
	s.status = s.machine.Decide(s.now)
	for _, c := range s.machine.Calls(s.now, 0) {
		if c.Kind == Read {
			s.reads = append(s.reads, c)
		} else if c.Kind != Watch {
			s.calls = append(s.calls, c)
		}
	}
}

func (s *script) expect(kind Kind) Call {
	s.Helper()
	i := slices.IndexFunc(s.calls, func(c Call) bool { return c.Kind == kind })
	if i < 0 {
		s.Fatalf("no call of kind %d among %+v", kind, s.calls)
	}
	c := s.calls[i]
	s.calls = slices.Delete(s.calls, i, i+1)
	return c
}

func (s *script) reply(c Call, r Reply) {
	s.machine.Replied(s.now, c, r)
	s.pass(0)
}

func (s *script) acknowledge(c Call) {
	s.store(MemberKey(own), c.Record.Encode())
	s.reply(c, Reply{Stored: true, View: s.view()})
}

func (s *script) wantShare(share int64) {
	s.Helper()
	if s.status.Share != share {
		s.Fatalf("the status is %+v, want a share of %d", s.status, share)
	}
}

func TestUnitsThatAWriteMayHaveGivenUpAreNotUsedUntilWonAgain(t *testing.T) {
	s := joined(t)
	s.otherWrites(plan.Member{Demand: 10})
	shrink := s.expect(Write)
	s.otherWrites(plan.Member{})
	s.wantShare(0) // the plan says 5, but the shrink may have landed

	s.reply(shrink, Reply{Err: errors.New("timeout")})
	s.wantShare(0)
	// With the same guard only one of the two can land.
	again := s.expect(Write)
	if again.Guard != shrink.Guard || again.Guard != s.keys[MemberKey(own)].Revision {
		t.Fatalf("the guards are %d and %d", shrink.Guard, again.Guard)
	}
	s.acknowledge(again)
	s.wantShare(5)
}

func TestAClaimCountsOnlyAsFarAsItFitsBesideEarlierOnes(t *testing.T) {
	s := joined(t)
	s.otherWrites(plan.Member{Demand: 10})
	s.acknowledge(s.expect(Write))
	s.otherWrites(plan.Member{})
	grow := s.expect(Write)
	s.store(MemberKey(other), Record{Member: plan.Member{Share: 8}}.Encode())
	s.acknowledge(grow)
	s.wantShare(2)
	s.pass(time.Second)
	if back := s.expect(Write); grow.Record.Share != 5 || back.Record.Share != 2 {
		t.Fatalf("it claimed %d, and then %d", grow.Record.Share, back.Record.Share)
	}
}

func TestTheDeadlineCountsFromWhenARenewalWasSent(t *testing.T) {
	s := joined(t)
	s.pass(ttl / 6)
	first := s.expect(Renew)
	s.pass(ttl / 12)
	second, sent := s.expect(Renew), s.now
	s.pass(ttl / 4)
	s.reply(second, Reply{})
	s.reply(first, Reply{})

	s.pass(sent + ttl*3/4 - 1 - s.now)
	s.wantShare(10)
	s.pass(1)
	s.wantShare(0)
}

func TestALeaseIsNotTrustedAgainOnceItsRevocationWasSent(t *testing.T) {
	s := joined(t)
	s.pass(ttl / 2)
	late := s.expect(Renew)
	s.pass(ttl / 4)
	s.expect(Revoke)
	s.calls = nil
	if s.reply(late, Reply{}); s.status.Joined || len(s.calls) > 0 {
		t.Fatalf("the status is %+v, and the calls %+v", s.status, s.calls)
	}
}
