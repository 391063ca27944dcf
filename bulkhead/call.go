package bulkhead

import (
	"context"

	"github.com/permitgate/permitgate/internal/fair"
	"github.com/permitgate/permitgate/internal/ledger"
	"github.com/permitgate/permitgate/internal/sched"
)

// A call is an acquire, a drain or a change that waits for the actor's decision.
// It gets exactly one, and always takes it.
type call struct {
	ledger.Waiter[*call] // Err is the decision

	asked   request
	decided chan struct{} // has room for the one signal, so the actor never blocks

	// The rest is the actor's.
	maxWait deadline
	desk    *desk // of an acquire, until it is decided
	arrival uint64
	atTotal bool
	place   fair.Place[call]
}

func (a *actor) newCall(r request) *call {
	c, ok := a.spareCalls.Get().(*call)
	if !ok {
		c = &call{decided: make(chan struct{}, 1)}
	}
	*c = call{Waiter: ledger.Waiter[*call]{Call: c, Weight: r.weight, Priority: r.priority, Age: r.age}, asked: r, decided: c.decided}
	c.maxWait.call = c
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
			p.Give(r.weight)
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
	if c.sleep(ctx.Done()) {
		err := c.Err
		a.spareCalls.Put(c)
		return err
	}
	// This call is not reused: its abort may outlive it, and would then throw out
	// the next caller.
	a.post(message{kind: abort, call: c})
	c.sleep(nil)
	return c.Err
}

func (c *call) sleep(done <-chan struct{}) (decided bool) {
	sched.Step("await decision")
	if done == nil || len(c.decided) > 0 {
		<-c.decided
		return true
	}
	select {
	case <-c.decided:
		return true
	case <-done:
		return false
	}
}

func (c *call) wake() {
	sched.Step("wake")
	c.decided <- struct{}{}
}
