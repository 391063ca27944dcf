package etcdgate

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/permitgate/permitgate"
)

// A call is one request, from Enter to Finish, and its only allocation. It owns
// the grant, and is the work's context: one that ends with the caller's, with the
// member's tenure, or at Finish.
//
// A real context costs more than the rest of an admission, so it makes one only
// when the work asks for Done, or there is an end to report.
type call struct {
	context.Context // the caller's
	member          *Member
	weight          int64
	wait            *tie // while it is in the gate's queue

	tenure   int64
	admitted time.Duration
	owner    permitgate.Owner // the gate's

	tied atomic.Pointer[tie] // set once
}

// untied stands for the tie of a call that finished without needing one.
var untied = func() *tie {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return &tie{Context: ctx}
}()

func (c *call) Finish(r permitgate.Request, token int64, result error) {
	if !c.tied.CompareAndSwap(nil, untied) && c.tied.Load() != untied {
		c.member.untie(c.tied.Load())
	}
	c.member.meter.finish(c.admitted)
	c.owner.Finish(r, token, result)
}

func (c *call) Done() <-chan struct{} { return c.tie().Done() }

func (c *call) Err() error {
	if c.tied.Load() == nil && c.Context.Err() == nil && c.tenure == c.member.terms.Load().tenure {
		return nil
	}
	return c.tie().Err()
}

// Value leads to the tie, since that is how package context finds a cause, and
// how it attaches a child without a goroutine. It asks for Err or Done first.
func (c *call) Value(key any) any {
	if t := c.tied.Load(); t != nil && t != untied {
		return t.Value(key)
	}
	return c.Context.Value(key)
}

func (c *call) tie() *tie {
	if t := c.tied.Load(); t != nil {
		return t
	}
	if t := c.member.tie(c.Context, &tie{tenure: c.tenure}); !c.tied.CompareAndSwap(nil, t) {
		c.member.untie(t)
	}
	return c.tied.Load()
}

// String keeps a logger that prints the context from reading its fields.
func (c *call) String() string { return fmt.Sprintf("%v.WithShare", c.Context) }
