package protocol

import (
	"maps"
	"testing"
	"time"
)

// Two calls that were sent before the member noticed a restore both come back with a lower
// revision. If the second also counted as a restore, it would take the view back to before
// the member's repair, and cancel the work of the tenure that had just begun.
func TestARestoreIsNoticedOnlyOnce(t *testing.T) {
	s := joined(t)
	revision, keys := s.revision, maps.Clone(s.keys)
	s.revision += 100
	s.machine.Changed([]Entry{s.store(LimitKey, Limit{Units: 20, Joined: 10}.Encode())})
	s.pass(0)
	s.acknowledge(s.expect(Write))
	s.wantShare(20)

	s.revision, s.keys = revision, keys
	s.pass(ttl / 3)
	lateStamp, lateView := s.machine.Stamp(), s.view()
	if s.reply(s.reads[0], Reply{View: s.view()}); s.status.Joined {
		t.Fatalf("with an older claim in the store, the status is %+v", s.status)
	}
	s.acknowledge(s.expect(Write))
	s.wantShare(10)

	s.machine.Saw(lateStamp, lateView)
	s.pass(time.Millisecond)
	s.wantShare(10)
}
