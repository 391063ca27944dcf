package bulkhead

import "github.com/permitgate/permitgate/internal/once"

// A Permit is the right to use some of a key's units, until [Permit.Release].
// It costs no allocation while it stays in a local variable. Do not copy it.
type Permit struct {
	partition *partition
	weight    int64
	token     int64 // the watcher's
	release   once.Release
}

// Release returns the permit's units, once, however often and from however many
// goroutines it is called. The units are back when any of those calls returns.
// It is safe on a nil permit and on a closed bulkhead.
func (p *Permit) Release() {
	if p == nil || p.partition == nil {
		return
	}
	if !p.release.Begin() {
		p.release.Await()
		return
	}
	p.partition.give(p.weight)
	p.release.End()
	if w := p.partition.bulkhead.watcher; w != nil {
		w.Released(request{weight: p.weight}.observed(""), p.token)
	}
}
