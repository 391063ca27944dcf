package protocol

import (
	"errors"
	"time"
)

// A Kind is what a [Call] asks of the store.
type Kind int

const (
	// Grant asks for a stopwatch, and then for a lease of TTL. See [Shadow].
	Grant Kind = iota
	// Renew starts the time of Stopwatch again if it exists, and then that of Lease.
	Renew
	// Write is one transaction. If the lease's [MemberKey] is still at Guard, it
	// stores Record there under the lease, stores [Call.Shadow], and stores Limit if
	// its key is at LimitGuard. Either way it then reads all the keys.
	Write
	// Revoke deletes the member's key and its shadow in one transaction, and then ends
	// Lease and Stopwatch.
	Revoke
	// Read reads all the keys, as of some moment between the call and its reply.
	Read
	// Watch replaces the member's watch with one for the changes after Guard. It gets
	// no reply: its news goes to [Machine.Changed], and its end to [Machine.WatchEnded].
	Watch
	// Age asks how long ago Lease was last granted or renewed.
	Age
	// Sweep deletes Key if it is still at Guard, and reads all the keys. If it deleted
	// the key, it then ends Stopwatch.
	Sweep
)

// StopwatchRuns is how much longer than a member's lease its stopwatch lasts. A member
// that starts later than that after a crash waits one TTL for the crashed one's share.
const StopwatchRuns = 7 * 24 * time.Hour

// A Call is a request to the store. Each but a [Watch] must get exactly one [Reply].
type Call struct {
	Kind    Kind
	Timeout time.Duration

	Lease     int64
	Stopwatch int64 // 0 for none
	TTL       time.Duration

	Key    string
	Guard  int64 // a revision, or 0 for an absent key
	Record Record

	Limit      Limit
	LimitGuard int64

	sent  time.Duration
	stamp Stamp
	known table[int64, stored[Record]] // a copy of the view's records then, for a read or a write
}

// Shadow returns the shadow that a [Write] stores.
func (c Call) Shadow() Shadow {
	return Shadow{Share: c.Record.Share, TTL: int64(c.TTL / time.Second), Asked: c.Record.Asked, Stopwatch: c.Stopwatch}
}

// A Reply is how a [Call] ended. After any error but [ErrNoLease] the call may
// have taken effect, or may yet.
type Reply struct {
	Err error

	Lease     int64         // from Grant
	Stopwatch int64         // from Grant
	TTL       time.Duration // from Grant

	Stored bool // from Write and Sweep: the guard held
	View   View // from those and Read

	Age time.Duration // from Age: it may be too low, but never too high
}

// ErrNoLease is the store's word that a call's lease has ended.
var ErrNoLease = errors.New("the lease has ended")
