package etcdgate

import (
	"context"
	"fmt"
	"sync/atomic"
)

// A call is the context of admitted work, and the admission's only allocation. It
// ends with the caller's context, with the member's tenure, or at the release.
//
// A real context costs more than the rest of an admission, so it makes one only
// when the work asks for Done, or there is an end to report.
type call struct {
	context.Context // the caller's
	member          *Member
	tenure          int64

	tied atomic.Pointer[tie] // set once
	// spare saves the tie an allocation. Of goroutines that race to tie the call,
	// only one can have it.
	spare      tie
	spareTaken atomic.Bool
}

// untied stands for the tie of a call that finished without needing one. It has no
// values but its cause.
var untied = func() *tie {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return &tie{Context: ctx}
}()

func (c *call) end() {
	_ = c.Err() // ties a call that has ended already, so that the reason is kept
	if !c.tied.CompareAndSwap(nil, untied) && c.tied.Load() != untied {
		c.member.untie(c.tied.Load())
	}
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
	if t := c.tied.Load(); t != nil {
		if value := t.Value(key); value != nil || t != untied {
			return value
		}
	}
	return c.Context.Value(key)
}

func (c *call) tie() *tie {
	if t := c.tied.Load(); t != nil {
		return t
	}
	t := &c.spare
	if c.spareTaken.Swap(true) {
		t = new(tie)
	}
	t.tenure = c.tenure
	return c.member.tie(c.Context, t, &c.tied)
}

// String keeps a logger that prints the context from reading its fields.
func (c *call) String() string {
	if parent, ok := c.Context.(fmt.Stringer); ok {
		return parent.String() + ".WithShare"
	}
	return fmt.Sprintf("%T.WithShare", c.Context)
}
