package grpcgate

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/permitgate/permitgate"
)

// Release gives back the permits of the call that ctx belongs to, those of every
// interceptor of this package around the handler. A long-lived stream calls it
// once its costly part is over. From then on the limiter does not wait for that
// stream in Drain, cancel it, or learn from it.
//
// It can be repeated, is safe from any goroutine, and does nothing for a call
// that holds no permit.
func Release(ctx context.Context) {
	for h := holdOf(ctx); h != nil; h = holdOf(h.Context) {
		h.finish(nil)
	}
}

// A hold is an admitted call's grant, and the context that its handler gets.
// It is a copy of httpgate's, as this module imports nothing internal: change both.
type hold struct {
	context.Context
	mark     marked // on a client, only the priority that the options name
	wait     wait
	grant    permitgate.Grant
	finished sync.Once

	// Both are nil unless the limiter can cancel the work.
	cancel context.CancelCauseFunc
	untie  func() bool

	revoked atomic.Bool // the limiter has cancelled the work; set before the work can see that
	heeded  atomic.Bool // the work has watched its context or seen it end, so it may have stopped early
}

type holdKey struct{}

// holdOf returns the innermost server interceptor's hold, or nil.
func holdOf(ctx context.Context) *hold {
	h, _ := ctx.Value(holdKey{}).(*hold)
	return h
}

// begin lets the grant's context cancel the work, until finish. The work cannot
// run under that context itself, which may end at Finish: before the work does.
func (h *hold) begin(caller context.Context, grant permitgate.Grant) {
	h.Context, h.grant = caller, grant
	granted := grant.Context
	if granted == nil {
		return
	}
	h.Context, h.cancel = context.WithCancelCause(withValues{caller, context.WithoutCancel(granted)})
	revoke := func() {
		if caller.Err() == nil { // or a deadline of the caller's could show as Canceled
			h.revoked.Store(true)
			h.cancel(context.Cause(granted))
		}
	}
	if granted.Err() != nil {
		revoke() // before the work starts, which AfterFunc does not promise
	}
	h.untie = context.AfterFunc(granted, revoke)
}

func (h *hold) Done() <-chan struct{} {
	if h.cancel != nil {
		h.heeded.Store(true)
	}
	return h.Context.Done()
}

func (h *hold) Err() error {
	err := h.Context.Err()
	if err != nil {
		h.heeded.Store(true)
	}
	return err
}

func (h *hold) Value(key any) any {
	if key == (holdKey{}) {
		return h
	}
	return h.Context.Value(key)
}

// finish gives the units back, the first time, with what judge says: nothing, if
// it is nil or panics. The work may go on.
func (h *hold) finish(judge func() error) {
	h.finished.Do(func() {
		if h.untie != nil {
			h.untie()
		}
		result := permitgate.ErrNoResult
		defer h.wait.detach()
		defer func() { h.grant.Finish(result) }()
		if judge != nil {
			result = judge()
		}
	})
}

// end says that the work is over. It finishes a hold that still needs it.
func (h *hold) end() {
	h.finish(nil)
	if h.cancel != nil {
		h.cancel(nil)
	}
}

// withValues is a context with another's values before its own.
type withValues struct {
	context.Context
	values context.Context
}

func (c withValues) Value(key any) any {
	if value := c.values.Value(key); value != nil {
		return value
	}
	return c.Context.Value(key)
}
