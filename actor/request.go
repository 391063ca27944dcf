package actor

import (
	"time"

	"github.com/permitgate/permitgate/internal/sched"
)

type kind uint8

const (
	acquire     kind = iota // units is the weight
	try                     // units is the weight
	release                 // units come from held
	releaseBare             // units come from held, then from withheld
	refill                  // units come from withheld
	reset                   // units become available, unless negative; waiters get err
	resize                  // units is the capacity
	shut
	drain
)

// A request is a call that waits for a reply. It gets exactly one: from the
// actor, or from the releaser whose swap granted it.
type request struct {
	replied chan struct{} // has room for the reply, so that waking never blocks

	// These carry the call, and then the reply. Sharing them keeps a waiter small.
	units  int64 // see kind; in the reply to a release, the units freed
	err    error // a reset's error for the waiters; in the reply, the outcome
	queued bool  // whether it has had to wait

	aborted bool // the actor's alone; beside the other small fields, to fit 64 bytes

	// The caller alone writes these, before it sends.
	kind   kind
	ticket uint16          // its place among those that joined the same epoch
	done   <-chan struct{} // its context's
	since  time.Duration   // on the mailbox's clock, if the gate has a max wait

	slot int // the actor's alone
}

func (r *request) wake() {
	sched.Step("wake")
	r.replied <- struct{}{}
}

func (r *request) awaitReply() {
	sched.Step("await reply")
	<-r.replied
}

// signalled takes a value from c if one is ready, or sees that c is closed.
func signalled(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
