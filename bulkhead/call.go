package bulkhead

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/permitgate/permitgate/bulkhead/internal/fair"
	"github.com/permitgate/permitgate/internal/ledger"
	"github.com/permitgate/permitgate/internal/sched"
)

// A call is an acquire, a drain or a change that waits for the actor's decision.
// It gets exactly one, and always takes it.
type call struct {
	ledger.Waiter[*call] // Err is the decision

	asked   request
	wake    chan news // has room for both kinds, so the actor never blocks
	posture atomic.Int32

	// The rest is the actor's.
	dueAt   int32 // its place among the deadlines, from 1; 0 for none
	due     time.Duration
	desk    *desk // of an acquire, until it is decided
	arrival uint64
	waited  bool // for its partition
	atTotal bool
	place   fair.Place[call]
}

type news uint8

const (
	decided news = iota
	moved        // from its partition's queue to the total's; see between.go
	contextEnded
)

func (a *actor) newCall(r request) *call {
	c, ok := a.spareCalls.Get().(*call)
	if !ok {
		c = &call{wake: make(chan news, 2)}
	}
	*c = call{Waiter: ledger.Waiter[*call]{Call: c, Weight: r.weight, Priority: r.priority}, asked: r, wake: c.wake}
	return c
}

// acquire has the actor decide on a request, which its partition expects.
func (a *actor) acquire(ctx context.Context, p *partition, r request) error {
	c := a.newCall(r)
	a.post(message{kind: acquire, partition: p, call: c})
	err := a.await(ctx, c)
	sched.Step("check context")
	if ended := ctx.Err(); ended != nil {
		if err == nil {
			p.give(r.weight)
		}
		return ended
	}
	return err
}

// ask runs a function on the actor. What it changes is published by the time it returns.
func (a *actor) ask(f func(*actor) error) error {
	c := a.newCall(request{})
	a.post(message{kind: change, call: c, change: f})
	return a.await(context.Background(), c)
}

// await returns the call's decision. A caller that gives up says so, and still
// takes the decision: that it has left, or whatever was decided first.
func (a *actor) await(ctx context.Context, c *call) error {
	done := ctx.Done()
	a.between.fallAsleep(c)
	n := c.sleep(done)
	if n == moved && ctx.Err() == nil {
		a.between.fallAsleep(c)
		n = c.sleep(done)
	}
	if n == decided {
		err := c.Err
		a.spareCalls.Put(c)
		return err
	}
	// This call is not reused: its abort may outlive it, and would then throw out
	// the next caller.
	a.post(message{kind: abort, call: c})
	for n != decided {
		n = c.sleep(nil)
	}
	return c.Err
}

func (c *call) sleep(done <-chan struct{}) news {
	sched.Step("await news")
	if done == nil || len(c.wake) > 0 {
		return <-c.wake
	}
	select {
	case n := <-c.wake:
		return n
	case <-done:
		return contextEnded
	}
}

func (c *call) tell(n news) {
	sched.Step("wake")
	c.wake <- n
}
