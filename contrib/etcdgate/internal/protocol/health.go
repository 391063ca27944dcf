package protocol

import "time"

// longestSilence caps how long callers wait for a member that cannot reach or change the
// store. Without it a long TTL would keep them waiting for longer than any client does.
const longestSilence = 10 * time.Second

// health is what keeps the member from the share that it should have, and since when.
type health struct {
	writesFail   spell  // from the first of a run of failed writes
	writeFailure string // of the last write in that run
	cannotWrite  bool   // the run has outlasted any outage that the member rides out

	short    spell // it has less than the plan gives its callers, and has gained nothing
	verified int64 // as of the last look

	helpless spell // it is cut off, or cannot write
}

// A spell is a time during which something has been true without a break.
type spell struct {
	on    bool
	since time.Duration
}

func (s *spell) note(now time.Duration, on bool) {
	if on != s.on {
		*s = spell{on, now}
	}
}

func (s *spell) lasted(now, d time.Duration) bool { return s.on && now-s.since >= d }

// wrote takes the end of a write. One that was sent a third of the TTL after the first
// failure was sent after any outage of that length had ended.
func (h *health) wrote(now, ttl time.Duration, c Call, err error) {
	h.writesFail.note(now, err != nil)
	h.cannotWrite, h.writeFailure = h.writesFail.lasted(c.sent, ttl/3), ""
	if err != nil {
		h.writeFailure = err.Error()
	}
}

// note takes the member's state. due is the share that it should have for its callers.
func (h *health) note(now time.Duration, joined bool, verified, due int64) {
	if verified > h.verified {
		h.short = spell{}
	}
	h.verified = verified
	h.short.note(now, joined && verified < due)
	h.helpless.note(now, !joined || h.cannotWrite)
}

// stall says why the member is stalled, or nothing if it is not. A member that has died
// keeps its share for a TTL and a second, which is no stall.
func (h *health) stall(now, ttl time.Duration) string {
	switch {
	case h.cannotWrite:
		return "its writes to etcd fail: " + h.writeFailure
	case h.short.lasted(now, ttl/2*3):
		return "the units that the plan gives it are still claimed by others"
	}
	return ""
}

// hopeless reports whether callers should stop waiting for a bigger share.
func (h *health) hopeless(now, ttl time.Duration) bool {
	return h.helpless.lasted(now, min(ttl, longestSilence))
}
