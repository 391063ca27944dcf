package grpcgate

import (
	"context"
	"sync"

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
type hold struct {
	context.Context
	grant    permitgate.Grant
	finished sync.Once
	tether   *tether // nil unless the limiter can cancel the work
}

type holdKey struct{}

// holdOf returns the innermost server interceptor's hold, or nil.
func holdOf(ctx context.Context) *hold {
	h, _ := ctx.Value(holdKey{}).(*hold)
	return h
}

func newHold(ctx context.Context, grant permitgate.Grant) *hold {
	h := &hold{Context: ctx, grant: grant}
	if grant.Context != nil {
		h.Context, h.tether = tie(ctx, grant.Context)
	}
	return h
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
		if h.tether != nil {
			h.tether.cut()
		}
		if judge == nil {
			h.grant.Finish(permitgate.ErrNoResult)
			return
		}
		result := permitgate.ErrNoResult
		defer func() { h.grant.Finish(result) }()
		result = judge()
	})
}

// end says that the work is over. It finishes a hold that still needs it.
func (h *hold) end() {
	h.finish(nil)
	if h.tether != nil {
		h.tether.cancel(nil)
	}
}

// A tether lets a limiter cancel work, until it is cut. Work cannot run under the
// grant's context itself, which may end at Finish: before the work does.
type tether struct {
	cut    func() bool
	cancel context.CancelCauseFunc
}

// tie returns a context with the values of granted, that ends with the caller's
// or, while the tether is whole, with granted.
func tie(caller, granted context.Context) (context.Context, *tether) {
	work, cancel := context.WithCancelCause(withValues{caller, context.WithoutCancel(granted)})
	revoke := func() {
		if caller.Err() == nil { // or a deadline of the caller's could show as Canceled
			cancel(context.Cause(granted))
		}
	}
	if granted.Err() != nil {
		revoke() // before the work starts, which AfterFunc does not promise
	}
	return work, &tether{context.AfterFunc(granted, revoke), cancel}
}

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
