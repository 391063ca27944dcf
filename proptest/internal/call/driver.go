package call

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/model"
)

// A Driver makes calls on a real gate, and keeps their contexts and permits.
// Its methods are safe from any goroutine.
type Driver struct {
	Gate        Gate
	TellsShrunk bool // a waiter that a shrink fails must get ErrShrunk; otherwise it may

	handles map[model.ID]*handle
	ids     []model.ID
}

type handle struct {
	ctx      context.Context
	cancel   func()
	release  atomic.Pointer[func()]
	released atomic.Bool

	shrinks bool                              // some call shrinks this permit
	permit  atomic.Pointer[permitgate.Permit] // only then
}

// errCause shows up a gate that returns context.Cause instead of ctx.Err.
var errCause = errors.New("the context's cause")

// NewDriver returns a driver for those calls, which cannot change afterwards.
func NewDriver(g Gate, ops []Op) *Driver {
	d := &Driver{Gate: g, handles: map[model.ID]*handle{}}
	for _, op := range ops {
		if !op.Opens() {
			continue
		}
		h := &handle{ctx: context.Background(), cancel: func() {}}
		switch {
		case op.Dead:
			h.ctx, h.cancel = context.WithDeadlineCause(h.ctx, time.Time{}, errCause)
		case op.MayWait() && !op.Endless:
			ctx, cancel := context.WithCancelCause(h.ctx)
			h.ctx, h.cancel = ctx, func() { cancel(errCause) }
		}
		d.handles[op.ID] = h
		d.ids = append(d.ids, op.ID)
	}
	for _, op := range ops {
		if h := d.handles[op.ID]; op.Verb == Shrink && h != nil {
			h.shrinks = true
		}
	}
	return d
}

// Granted reports whether that call has returned a permit.
func (d *Driver) Granted(id model.ID) bool {
	h := d.handles[id]
	return h != nil && h.release.Load() != nil
}

// Holders returns the calls whose permits have not been released.
func (d *Driver) Holders() (ids []model.ID) {
	for _, id := range d.ids {
		if h := d.handles[id]; h.release.Load() != nil && !h.released.Load() {
			ids = append(ids, id)
		}
	}
	return ids
}

// Do makes the call. Releasing a permit that was not granted does nothing.
func (d *Driver) Do(op Op) (reply Reply) {
	defer func() {
		if p := recover(); p != nil {
			reply = Reply{Fault: fmt.Sprint("panic: ", p)}
		}
	}()
	g, h := &d.Gate, d.handles[op.ID]
	var err error
	switch op.Verb {
	case Acquire, Try:
		reply = h.keep(d.take(h, op))
		reply.Shrunk = reply.Shrunk && d.TellsShrunk
		return reply
	case Drain:
		return Classify(h.ctx, g.Drain(h.ctx))
	case ReleaseUnits:
		return Reply{Freed: g.Release(op.N)}
	case Refill:
		return Reply{Freed: g.Refill(op.N)}
	case Snapshot:
		return Reply{Snapshot: model.Snapshot(g.Snapshot())}
	case Backlog:
		reply.Backlog[0], reply.Backlog[1] = g.Backlog()
		return reply
	case Churn:
		return d.churn(op.N)
	case Release:
		if d.Granted(op.ID) {
			h.released.Store(true)
			(*h.release.Load())()
		}
	case Shrink:
		if d.Granted(op.ID) {
			h.permit.Load().Shrink(op.N)
		}
	case Limits:
		limits := permitgate.Limits{Capacity: op.N, MaxWeight: op.MaxWeight, Strict: op.Strict}
		if op.Refuse {
			limits.Refusal = ErrRefusal
		}
		err = g.Own.SetLimits(limits)
	case Reset:
		err = g.Reset(ErrReason)
	case ResetAvailable:
		err = g.ResetAvailable(ErrReason, op.N)
	case Resize:
		err = g.Resize(op.N)
	case ResizeQueue:
		err = g.ResizeQueue(int(op.N))
	case Screen:
		err = g.Screen(request(op.Priority, op.N))
	case Close:
		g.Close()
	case Cancel:
		if h != nil {
			h.cancel()
		}
	case Sleep:
		time.Sleep(op.Duration())
	}
	return Classify(context.Background(), err)
}

func (d *Driver) take(h *handle, op Op) (release func(), err error) {
	ctx := h.ctx
	if op.Age != 0 {
		origin := permitgate.Origin{Priority: permitgate.Priority(op.Priority), Began: time.Now().Add(-op.age())}
		ctx, op.Priority = context.WithValue(ctx, permitgate.OriginKey{}, &origin), 0
	}
	switch {
	case h.shrinks:
		p, err := d.Gate.permit(ctx, op)
		h.permit.Store(p)
		return releaser(p, err)
	case op.Verb == Try:
		return d.Gate.TryAcquire(op.N)
	case op.Key != 0 && op.N != 0:
		return d.Gate.Enter(ctx, op.request())
	}
	return d.Gate.AcquireAt(ctx, op.Priority, op.N)
}

func (d *Driver) churn(tries int64) (reply Reply) {
	for range tries {
		if release, _ := d.Gate.TryAcquire(1); release != nil {
			release()
			reply.Freed++
		}
	}
	return reply
}

// Woken returns the reply of a call whose wait ends with that result.
func (d *Driver) Woken(r model.Result) Reply {
	return Reply{Result: r, Shrunk: r == model.TooHeavy && d.TellsShrunk}
}

func (h *handle) keep(release func(), err error) Reply {
	if release != nil {
		h.release.Store(&release)
	}
	return Admission(h.ctx, release, err)
}

// Abandon ends every wait that it can, so that a gate that has failed a check
// leaves no goroutine behind.
func (d *Driver) Abandon() {
	for _, h := range d.handles {
		h.cancel()
	}
	if d.Gate.Has(Close) {
		d.Do(Op{Verb: Close})
	}
}

// Stop ends a check in a bubble. It closes no gate that passed, since that
// would hide a goroutine that outstays the last waiter.
func (d *Driver) Stop(failure error) {
	if failure != nil {
		d.Abandon()
		synctest.Wait()
	}
	for _, id := range d.Holders() {
		d.Do(Op{Verb: Release, ID: id})
	}
	if d.Gate.Stop != nil {
		d.Gate.Stop()
	}
}

// InBubble runs check in a synctest bubble, and also fails if that leaves a
// goroutine blocked for good.
func InBubble(t *testing.T, check func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = errors.Join(err, fmt.Errorf("a goroutine is left behind: %v", p))
		}
	}()
	synctest.Test(t, func(*testing.T) { err = check() })
	return err
}
