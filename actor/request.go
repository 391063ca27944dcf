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
	// The caller writes these before it sends, and reads them after the reply.
	// The actor may change them in between.
	units  int64
	err    error
	done   <-chan struct{} // the context's
	kind   kind
	queued bool
	ticket uint16 // its place among those that joined the same epoch

	// The actor alone uses these.
	aborted bool
	slot    int

	replied chan struct{} // has room for the reply, so that waking never blocks
	timer   *time.Timer   // the caller's, kept for reuse
}

func (r *request) wake() {
	sched.Step("wake")
	r.replied <- struct{}{}
}

func (r *request) awaitReply() {
	sched.Step("await reply")
	<-r.replied
}

// awaitReplyOrGiveUp gives up when the caller's context ends, or after maxWait
// if that is positive.
func (r *request) awaitReplyOrGiveUp(maxWait time.Duration) (replied bool) {
	if r.done == nil && maxWait <= 0 {
		r.awaitReply()
		return true
	}
	reply, done := sched.Select("await reply or context", r.replied, r.done)
	if maxWait <= 0 {
		select {
		case <-reply:
			return true
		case <-done:
			return false
		}
	}

	if r.timer == nil {
		r.timer = time.NewTimer(maxWait)
	} else {
		r.timer.Reset(maxWait)
	}
	select {
	case <-reply:
		replied = true
	case <-done:
	case <-r.timer.C:
	}
	r.timer.Stop()
	return replied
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
