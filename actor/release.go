package actor

import "github.com/permitgate/permitgate/internal/spin"

// FastRelease makes one attempt to return held units to an uncontended gate. A
// sealed word is negative, and so never holds enough.
func (e *Engine) FastRelease(units int64) bool {
	ep := e.current()
	held := ep.word.Load()
	return ep.mailbox == nil && units <= held && ep.word.CompareAndSwap(held, held-units)
}

// Release returns held units after FastRelease has failed. It reports false if
// fewer were held.
func (e *Engine) Release(units int64) (ok bool) {
	ep := e.current()
	word := ep.word.Load()
	switch at := ep.decode(word); {
	case sealed(word):
	case ep.handsOver(at, units) && ep.word.CompareAndSwap(word, word+1):
		ep.plan[at.granted].waiter.wake()
		return true
	case !ep.contended() && units <= at.held:
		spin.BackOff() // FastRelease must have lost its swap
	}
	_, ok = e.release(release, units)
	return ok
}

// ReleaseBare returns held units, then withheld ones.
func (e *Engine) ReleaseBare(units int64) (freed int64) {
	freed, _ = e.release(releaseBare, units)
	return freed
}

func (e *Engine) release(k kind, units int64) (freed int64, ok bool) {
	for {
		ep := e.current()
		word := ep.word.Load()
		from := ep.decode(word)
		to, covered := ep.release(from, min(units, from.held))
		next, encoded := ep.encode(to)
		reachesWithheld := k == releaseBare && units > from.held && ep.start.withheld > 0
		if sealed(word) || !covered || !encoded || reachesWithheld {
			freed, err := e.mailbox().ask(k, units, nil)
			return freed, err == nil
		}
		if !ep.word.CompareAndSwap(word, next) {
			continue
		}
		// The nudge goes first, as the goroutine woken last is the next to run.
		if to.granted > from.granted && ep.pending(to) == 0 {
			ep.mailbox.nudge()
		}
		for _, s := range ep.plan[from.granted:to.granted] {
			s.waiter.wake()
		}
		return max(0, from.held-to.held), units <= from.held
	}
}
