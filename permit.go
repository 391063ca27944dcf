package permitgate

import (
	"sync/atomic"

	"github.com/permitgate/permitgate/internal/observe"
	"github.com/permitgate/permitgate/internal/sched"
)

// A Permit is the right to use some units, until [Permit.Release]. A limiter's
// methods return one, and so does [Acquire] for any limiter. It costs no
// allocation while it stays in a local variable. Its methods are safe from any
// goroutine, on a nil permit and on a closed limiter. Do not copy it.
type Permit struct {
	// These do not change. At most one of the first two is set.
	gate    *Gate // one with no regulator, whose release is spelled out for speed
	owner   Owner
	request Request // as admitted
	token   int64

	state atomic.Uint32 // this type also makes go vet report a copied permit
	kept  int64         // the units held while shrunk; for whoever has claimed the state
}

// A permit's states. A call claims the permit by moving it from one of the first two
// to one of the next two.
const (
	whole = iota
	shrunk
	shrinking
	releasing
	released
)

// A stock is an owner whose units are only a count: a gate's, a cap's or a
// bulkhead's. A permit can return any part of them, and can let a second release go
// on before observers run, since one of those may be that second release.
type stock interface {
	Give(units int64)
	Watcher() *observe.Watcher // nil if there is none
}

// Release returns the permit's units, once, however often and from however many
// goroutines it is called. They are back when any of those calls returns, unless the
// permit is from a [Chain] or from a limiter with an [Owner] of its own.
func (p *Permit) Release() {
	if p == nil || p.gate == nil {
		p.finishInFull(ErrNoResult)
		return
	}
	g, weight := p.gate, p.request.Weight // loads after an atomic operation are slower
	if !p.move(whole, releasing) {
		p.finishInFull(ErrNoResult)
		return
	}
	if !g.engine.FastRelease(weight) {
		g.engine.Release(weight)
	}
	p.enter(released)
	if g.watcher != nil {
		g.watcher.Released(p.request.call(), p.token, weight)
	}
}

// Finish is like [Permit.Release], and also tells the limiter how the work
// ended, as [Grant.Finish] does. Only the first of the two counts, so defer
// Release and call Finish when the result is known.
func (p *Permit) Finish(result error) {
	if p != nil && p.gate != nil {
		p.Release() // a gate with no regulator has no use for the result
		return
	}
	p.finishInFull(result)
}

// finishInFull ends a permit of any owner, in any state.
func (p *Permit) finishInFull(result error) {
	owner := p.source()
	if owner == nil {
		return
	}
	s, isStock := owner.(stock)
	held, first := p.claim(releasing, isStock)
	if !first {
		return
	}
	if !isStock {
		owner.Finish(p.request, p.token, result)
		return
	}
	defer p.giveBack(s, held) // a regulator may panic
	if gate, ok := owner.(regulatedStock); ok {
		gate.tellRegulator(p.request, p.token, result)
	}
}

func (p *Permit) giveBack(s stock, held int64) {
	if held > 0 {
		s.Give(held)
	}
	p.enter(released)
	if w := s.Watcher(); w != nil {
		w.Released(p.request.call(), p.token, held)
	}
}

// Shrink gives back all but weight units, for work that reserves high and learns its
// size later. Waiters that then fit are served. A permit never grows: a weight at or
// above what it holds does nothing, and so does a negative one, such as an unknown
// length. At 0 it holds nothing, and still has to be released.
//
// It works on every limiter of this library, and on one of yours whose [Owner]
// allows it. Any other keeps its units until the release.
func (p *Permit) Shrink(weight int64) {
	owner := p.source()
	if owner == nil || weight < 0 {
		return
	}
	s, isStock := owner.(stock)
	held, live := p.claim(shrinking, isStock)
	if !live {
		return
	}
	defer p.enter(shrunk)
	if p.kept = min(held, weight); weight >= held {
		return
	}
	if isStock {
		s.Watcher().Shrinking(p.token, held-weight)
		s.Give(held - weight)
	} else if o, ok := owner.(interface{ Shrink(weight int64) }); ok {
		o.Shrink(weight)
	}
}

func (p *Permit) source() Owner {
	switch {
	case p == nil:
		return nil
	case p.gate != nil:
		return (*gateOwner)(p.gate)
	}
	return p.owner
}

// claim moves the permit to that state, once any shrink under way has ended, and
// returns the units that it holds. It fails if a release came first. With
// awaitRelease it then waits until the units are back: if it returned sooner, its
// caller could try for them and be refused.
func (p *Permit) claim(next uint32, awaitRelease bool) (held int64, ok bool) {
	for {
		sched.Step("load permit")
		switch state := p.state.Load(); {
		case state == released, state == releasing && !awaitRelease:
			return 0, false
		case state == shrinking, state == releasing:
			sched.Yield("load permit")
		case !p.move(state, next):
		case state == whole:
			return p.request.Weight, true
		default:
			return p.kept, true
		}
	}
}

func (p *Permit) move(from, to uint32) bool {
	sched.Step("claim permit")
	return p.state.CompareAndSwap(from, to)
}

func (p *Permit) enter(state uint32) {
	sched.Step("mark permit")
	p.state.Store(state)
}
