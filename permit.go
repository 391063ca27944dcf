package permitgate

import "github.com/permitgate/permitgate/internal/once"

// A Permit is the right to use some units, until [Permit.Release]. A gate's
// methods return one, and so does [Acquire] for any limiter. It costs no
// allocation while it stays in a local variable. Do not copy it.
type Permit struct {
	gate    *Gate // nil if another kind of limiter made the grant
	weight  int64
	token   int64
	grant   *Grant // nil unless Acquire made the permit; a pointer, to keep the others small
	release once.Release
}

// Release returns the permit's units, once, however often and from however many
// goroutines it is called. If they are a gate's, they are back when any of those
// calls returns. It is safe on a nil permit and on a closed limiter.
func (p *Permit) Release() {
	if p == nil || p.gate == nil {
		p.finishGrant(ErrNoResult)
		return
	}
	g, weight := p.gate, p.weight // loads after an atomic operation are slower
	if !p.release.Begin() {
		p.release.Await()
		return
	}
	if !g.engine.FastRelease(weight) {
		g.engine.Release(weight)
	}
	p.release.End()
	if g.watcher != nil {
		g.watcher.Released(p.request().call(), p.token)
	}
}

// Finish is like [Permit.Release], and also tells the limiter how the work
// ended, as [Grant.Finish] does. Only the first of the two counts, so defer
// Release and call Finish when the result is known.
func (p *Permit) Finish(result error) {
	if p != nil && p.gate != nil {
		p.Release() // a gate learns nothing
	} else {
		p.finishGrant(result)
	}
}

// finishGrant does not wait for a first release that is under way. The owner may
// be running an observer that releases this very permit.
func (p *Permit) finishGrant(result error) {
	if p != nil && p.grant != nil && p.release.Begin() {
		p.grant.Finish(result)
	}
}

func (p *Permit) request() Request {
	if p.grant != nil {
		return p.grant.Request
	}
	return Request{Weight: p.weight}
}
