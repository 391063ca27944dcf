package protocol

import (
	"errors"
	"time"

	"github.com/permitgate/permitgate/contrib/etcdgate/internal/plan"
)

// A Kind is what a [Call] asks of the store.
type Kind int

const (
	// Grant asks for a new lease.
	Grant Kind = iota
	// Renew starts the lease's TTL again.
	Renew
	// Write is one transaction. If the lease's [MemberKey] is still at Guard, it
	// stores Record there under the lease, and Limit unless a limit exists. Either
	// way it then reads all the keys.
	Write
	// Revoke ends the lease, and the key with it.
	Revoke
)

// A Call is a request to the store. Each must get exactly one [Reply].
type Call struct {
	Kind    Kind
	Timeout time.Duration
	Lease   int64

	TTL time.Duration // for Grant

	Guard  int64 // a revision, or 0 for an absent key
	Record plan.Member
	Limit  int64

	sent time.Duration
	seen int64 // the view's revision when it was sent
}

// A Reply is how a [Call] ended. After any error but [ErrNoLease] the call may
// have taken effect, or may yet.
type Reply struct {
	Err error

	Lease int64         // from Grant
	TTL   time.Duration // from Grant

	Stored bool // from Write: the guard held
	View   View // from Write
}

// ErrNoLease is the store's word that a call's lease has ended.
var ErrNoLease = errors.New("the lease has ended")
