package actor

import (
	"github.com/permitgate/permitgate/internal/ledger"
	"github.com/permitgate/permitgate/internal/sched"
)

// A kind says what a request asks for, and so what its Weight means.
type kind uint8

const (
	acquire kind = iota
	try
	drain
	change      // any other call that never waits
	release     // the units; in the reply, those freed
	releaseBare // the same
)

// A message is a request on its way to the actor.
type message struct {
	*request
	change func(*Ledger) // for that kind, or before an acquire; in the request it would make every waiter larger
}

// A request is a call that waits for a reply. It gets exactly one: from the
// actor, or from the releaser whose swap granted it. Its fields carry the call
// and then the reply, which keeps a waiter to 64 bytes.
type request = ledger.Waiter[envelope]

// An envelope is the part of a request that the ledger has no use for.
type envelope struct {
	replied chan struct{} // has room for the reply, so that waking never blocks

	// The caller alone writes these, before it sends.
	done   <-chan struct{} // its context's
	ticket uint16          // its place among those that joined the same epoch
	kind   kind

	queued  bool // whether it has had to wait
	aborted bool // the actor's alone
}

func (e *envelope) wake() {
	sched.Step("wake")
	e.replied <- struct{}{}
}

func (e *envelope) awaitReply() {
	sched.Step("await reply")
	<-e.replied
}

func (e *envelope) awaitReplyOrContext() (replied bool) {
	reply, done := sched.Select("await reply or context", e.replied, e.done)
	select {
	case <-reply:
		return true
	case <-done:
		return false
	}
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
