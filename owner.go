package permitgate

import (
	"sync"

	"github.com/permitgate/permitgate/internal/observe"
)

// finish ends a call that has no permit: the regulator hears the result, then the
// units go back, and then the watcher is told.
func (g *Gate) finish(r Request, token int64, a *Admission, result error) {
	defer func() { // the regulator may panic
		(*gateOwner)(g).Give(r.Weight)
		if g.watcher != nil {
			g.watcher.Released(r.call(), token, r.Weight)
		}
	}()
	g.regulator.finish(r, a, result)
}

// ownerOf returns the owner and the token of a grant. A grant has room for one token:
// the watcher's or the regulator's. A call that needs more has an owner to itself.
func (g *Gate) ownerOf(a *Admission, watcherToken int64) (Owner, int64) {
	switch {
	case g.regulator == nil:
		return (*gateOwner)(g), watcherToken
	case g.watcher == nil && a.Context == nil:
		return (*gateOwner)(g), a.Token
	}
	o := spareCallOwners.Get().(*callOwner)
	o.gateOwner, o.admission = (*gateOwner)(g), *a
	return o, watcherToken
}

// A regulated owner is one whose gate may have a regulator.
type regulated interface {
	tellRegulator(r Request, token int64, result error)
}

// A gateOwner is a gate as a [stock]. The type keeps these methods out of the gate's own.
type gateOwner Gate

func (g *gateOwner) Finish(r Request, token int64, result error) {
	if g.plainWeights > 0 {
		g.Give(r.Weight)
	} else {
		(*Gate)(g).finish(r, token, &Admission{Token: token}, result)
	}
}

func (g *gateOwner) Give(units int64) {
	if !g.engine.FastRelease(units) {
		g.engine.Release(units)
	}
}

func (g *gateOwner) Watcher() *observe.Watcher { return g.watcher }

func (g *gateOwner) tellRegulator(r Request, token int64, result error) {
	g.regulator.finish(r, &Admission{Token: token}, result)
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
	g.finish(r, token, &a, result)
}

func (o *callOwner) tellRegulator(r Request, _ int64, result error) {
	o.regulator.finish(r, &o.admission, result)
}
