package protocol

import (
	"testing"
	"time"
)

// The store may have started the TTL as soon as the request was sent. A member that
// counted from a slow reply would still use its share after the lease had ended.
func TestTheDeadlineCountsFromWhenTheGrantWasSent(t *testing.T) {
	s := &script{T: t, keys: map[string]Entry{}}
	s.store(LimitKey, Limit{Units: 10, Joined: 10}.Encode())
	s.machine = New(10, ttl, s.view())
	s.pass(time.Second)
	grant, sent := s.expect(Grant), s.now
	s.pass(time.Second)
	s.reply(grant, Reply{Lease: own, TTL: ttl})
	s.acknowledge(s.expect(Write))

	s.pass(sent + ttl*3/4 - 1 - s.now)
	s.wantShare(10)
	s.pass(1)
	s.wantShare(0)
}

// secondLease is the lease that the member gets after it has lost its first.
const secondLease = 3

// replaceLease has the store end the member's lease, and say so in the reply to a
// renewal. The store then grants the second lease.
func (s *script) replaceLease(renewal Call) {
	s.Helper()
	delete(s.keys, MemberKey(own))
	s.revision++
	s.machine.Saw(s.machine.Stamp(), s.view())
	s.reply(renewal, Reply{Err: ErrNoLease})
	s.wantShare(0)
	s.reply(s.expect(Grant), Reply{Lease: secondLease, TTL: ttl})
}

// acknowledgeUnderSecondLease is like acknowledge, for the key of the second lease.
func (s *script) acknowledgeUnderSecondLease(c Call) {
	s.store(MemberKey(secondLease), c.Record.Encode())
	s.reply(c, Reply{Stored: true, View: s.view()})
}

// Renewals overlap, so more than one can report that the same lease has ended.
func TestLateNewsThatAnOldLeaseEndedDoesNotCostTheNewOne(t *testing.T) {
	s := joined(t)
	s.pass(ttl / 6)
	late := s.expect(Renew)
	s.pass(ttl / 12)
	s.replaceLease(s.expect(Renew))
	s.acknowledgeUnderSecondLease(s.expect(Write))
	s.wantShare(10)

	s.reply(late, Reply{Err: ErrNoLease})
	s.wantShare(10)
	if len(s.calls) > 0 {
		t.Fatalf("it makes the calls %+v", s.calls)
	}
}

// A write's reply shows which units were free for the key that it wrote. That key went
// with its lease, so the reply says nothing of what the member may use now.
func TestALateReplyToAWriteUnderAnOldLeaseNeitherJoinsTheMemberNorCostsTheNewLease(t *testing.T) {
	s := joined(t)
	s.machine.Changed([]Entry{s.store(LimitKey, Limit{Units: 20, Joined: 10}.Encode())})
	s.pass(ttl / 6)
	late := s.expect(Write)
	s.store(MemberKey(own), late.Record.Encode())
	lateReply := Reply{Stored: true, View: s.view()}

	s.replaceLease(s.expect(Renew))
	first := s.expect(Write)
	if s.reply(late, lateReply); s.status.Joined || len(s.calls) > 0 {
		t.Fatalf("the status is %+v, and the calls %+v", s.status, s.calls)
	}

	s.acknowledgeUnderSecondLease(first)
	s.wantShare(20)
}
