package protocol

import "time"

const (
	shortestTurn = 250 * time.Millisecond
	longestTurn  = time.Second
	// enoughAdmissions ends the wait for a heavy caller that the member's own
	// priorities keep back. It counts ticks in which someone was admitted.
	enoughAdmissions = 80
)

// A turn is the member's place in line, and how much use it has had of its seat.
type turn struct {
	place      int64
	admissions int
	served     bool // the heaviest caller was admitted
	servedAt   time.Duration
}

func (t *turn) note(now time.Duration, admitted, heaviest int64) {
	if admitted > 0 {
		t.admissions++
	}
	if !t.served && (admitted >= heaviest || t.admissions >= enoughAdmissions) {
		t.served, t.servedAt = true, now
	}
}

// over reports whether the member should go to the back.
func (t *turn) over(now time.Duration, p *pace) bool {
	used := now - t.servedAt
	return t.served && (used >= longestTurn || used >= shortestTurn && p.allows(now, reversible))
}
