package permitgate

import (
	"context"
	"sync"
	"time"

	"github.com/permitgate/permitgate/internal/observe"
	"github.com/permitgate/permitgate/internal/refusal"
	"github.com/permitgate/permitgate/internal/sched"
	"github.com/permitgate/permitgate/internal/setting"
)

// These are the calls of a gate that has a regulator. A call takes its units, is put to
// the regulator, and is reported to the watcher. It ends in the same order: the
// regulator hears the result, the units go back, and the watcher is told.

// takeRegulated fills in the regulator's admission, and returns the watcher's token.
func (g *Gate) takeRegulated(ctx context.Context, r *Request, mayWait bool, a *Admission) (token int64, err error) {
	var wait time.Duration
	for {
		sched.Step("check context")
		var took time.Duration
		switch err = ctx.Err(); {
		case err == nil && g.allows(r.Weight) && g.engine.Usher() != nil && mayWait:
			took, err = g.engine.Usher().Acquire(ctx, r.caller(), &g.engine)
		case err == nil && g.allows(r.Weight) && g.engine.FastAcquire(r.Weight):
		case mayWait:
			took, err = g.wait(ctx, r, err)
		default:
			err = g.tryAgain(r.Weight)
		}
		if wait += took; err == nil {
			err = g.consult(ctx, r, wait, a)
		}
		switch {
		case err != nil:
			g.refused(ctx, r, wait, err)
		case a.Again:
			continue
		case g.watcher != nil:
			token = g.watcher.Admitted(r.call(), wait, func() {
				defer g.giveRegulated(r.Weight)
				g.regulator.finish(r, a, ErrNoResult)
			})
		}
		if g.tap.On() && err == nil {
			g.tap.Admitted(r.Key, r.Route)
		}
		return token, err
	}
}

// consult asks the regulator about a caller that has its units, and returns them
// unless it is let in.
func (g *Gate) consult(ctx context.Context, r *Request, wait time.Duration, a *Admission) (err error) {
	if g.regulator.Admit == nil {
		return nil
	}
	letIn := false
	defer func() {
		if !letIn {
			g.giveRegulated(r.Weight)
		}
	}()
	*a, err = g.regulator.Admit(ctx, *r, wait)
	letIn = err == nil && !a.Again
	return err
}

// refused is for any gate.
func (g *Gate) refused(ctx context.Context, r *Request, wait time.Duration, err error) {
	if err == refusal.ErrMoved {
		return
	}
	if g.regulator != nil && g.regulator.Refuse != nil {
		g.regulator.Refuse(ctx, *r, wait, err)
	}
	g.tellRefused(ctx, *r, wait, err)
}

func (g *Gate) finishRegulated(r *Request, token int64, a *Admission, result error) {
	defer func() { // the regulator may panic
		if g.giveRegulated(r.Weight); g.watcher != nil {
			g.watcher.Released(r.call(), token, r.Weight)
		}
	}()
	g.regulator.finish(r, a, result)
}

func (g *Gate) giveRegulated(units int64) {
	(*gateOwner)(g).Give(units)
	if usher := g.engine.Usher(); usher != nil {
		usher.Returned(units)
	}
}

func (r *Request) caller() setting.Caller {
	return setting.Caller{Weight: r.Weight, Key: r.Key, Route: r.Route, Priority: int8(r.Priority)}
}

func (reg *Regulator) finish(r *Request, a *Admission, result error) {
	if reg.Finish != nil {
		reg.Finish(*r, *a, result)
	}
}

func (g *Gate) doRegulated(ctx context.Context, r *Request, fn func(context.Context) error) error {
	var a Admission
	token, err := g.takeRegulated(ctx, r, true, &a)
	if err != nil {
		return err
	}
	if a.Context != nil {
		ctx = a.Context
	}
	result := ErrNoResult
	defer func() { g.finishRegulated(r, token, &a, result) }()
	result = fn(ctx)
	return result
}

func (g *Gate) acquireRegulated(ctx context.Context, weight int64, mayWait bool, p *Permit) (*Permit, error) {
	grant := Grant{Request: Request{Weight: weight, Priority: g.inherited(ctx, PriorityNormal)}}
	if err := g.enterRegulated(ctx, mayWait, &grant); err != nil {
		return nil, err
	}
	grant.MoveTo(p)
	return p, nil
}

// enterRegulated completes a grant that has the call's request. It gives the grant the
// regulator's token if that is all there is to keep. Otherwise the call gets an owner to
// itself, and the grant has the watcher's token.
func (g *Gate) enterRegulated(ctx context.Context, mayWait bool, grant *Grant) error {
	var a Admission
	token, err := g.takeRegulated(ctx, &grant.Request, mayWait, &a)
	switch {
	case err != nil:
		return err
	case g.watcher == nil && a.Context == nil:
		grant.Owner, grant.Token = (*tokenOwner)(g), a.Token
		return nil
	}
	o := spareCallOwners.Get().(*callOwner)
	o.gateOwner, o.admission = (*gateOwner)(g), a
	grant.Context, grant.Owner, grant.Token = a.Context, o, token
	return nil
}

// A regulatedStock has a regulator to tell before a permit's units go back.
type regulatedStock interface {
	tellRegulator(r Request, token int64, result error)
}

// A tokenOwner is the owner of grants whose token is the regulator's.
type tokenOwner Gate

func (g *tokenOwner) Finish(r Request, token int64, result error) {
	(*Gate)(g).finishRegulated(&r, 0, &Admission{Token: token}, result)
}

func (g *tokenOwner) Give(units int64)          { (*Gate)(g).giveRegulated(units) }
func (g *tokenOwner) Watcher() *observe.Watcher { return nil }

func (g *tokenOwner) tellRegulator(r Request, token int64, result error) {
	g.regulator.finish(&r, &Admission{Token: token}, result)
}

// A callOwner keeps one call's admission. Finish recycles it. One that has moved to a
// permit is left to the collector, as a second release may still be looking at it.
type callOwner struct {
	*gateOwner
	admission Admission
}

var spareCallOwners = sync.Pool{New: func() any { return new(callOwner) }}

func (o *callOwner) Finish(r Request, token int64, result error) {
	g, a := (*Gate)(o.gateOwner), o.admission
	*o = callOwner{}
	spareCallOwners.Put(o)
	g.finishRegulated(&r, token, &a, result)
}

func (o *callOwner) Give(units int64) { (*Gate)(o.gateOwner).giveRegulated(units) }

func (o *callOwner) tellRegulator(r Request, _ int64, result error) {
	o.regulator.finish(&r, &o.admission, result)
}
