package permitgate

import "github.com/permitgate/permitgate/internal/once"

// A Permit is the right to use some units, until [Permit.Release]. A gate's
// methods return one, and so does [Acquire] for any limiter. It costs no
// allocation while it stays in a local variable. Do not copy it.
type Permit struct {
	gate    *Gate // the owner, if that is a gate
	owner   Owner
	request Request
	token   int64
	release once.Release
}

// Release returns the permit's units, once, however often and from however many
// goroutines it is called. If they are a gate's, they are back when any of those
// calls returns. It is safe on a nil permit and on a closed limiter.
func (p *Permit) Release() { p.Finish(ErrNoResult) }

// Finish is like [Permit.Release], and also tells the limiter how the work
// ended, as [Grant.Finish] does. Only the first of the two counts, so defer
// Release and call Finish when the result is known.
func (p *Permit) Finish(result error) {
	if p == nil {
		return
	}
	g, weight := p.gate, p.request.Weight // loads after an atomic operation are slower
	switch first := p.release.Begin(); {
	case first && g != nil:
		if !g.engine.FastRelease(weight) {
			g.engine.Release(weight)
		}
		p.release.End()
		if g.watcher != nil {
			g.watcher.Released(p.request.call(), p.token)
		}
	case first && p.owner != nil:
		p.owner.Finish(p.request, p.token, result)
	case !first && g != nil:
		// Any other owner may run an observer that releases this very permit, so
		// to wait for it could be to wait for ever.
		p.release.Await()
	}
}
