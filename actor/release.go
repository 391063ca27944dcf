package actor

import "github.com/permitgate/permitgate/fastpath"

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
	if e.current().releaseRoutinely(units) {
		return true
	}
	_, ok = e.giveBack(release, units)
	return ok
}

// ReleaseBare returns held units, then withheld ones, after FastRelease has failed.
func (e *Engine) ReleaseBare(units int64) (freed int64) {
	freed, _ = e.giveBack(releaseBare, units)
	return freed
}

func (e *Engine) giveBack(k kind, units int64) (freed int64, ok bool) {
	for retry := false; ; retry = true {
		ep := e.current()
		word := ep.word.Load()
		from := ep.decode(word)
		to, covered := ep.plan.Release(from, units)
		next, encoded := ep.encode(to)

		switch {
		case !retry && (sealed(word) || !ep.contended()):
			fastpath.BackOff() // the next epoch is near, or FastRelease has lost its swap

		case sealed(word):
			// met a seal that has outlasted the pause
			fallthrough
		case units > from.Held || !covered || !encoded:
			freed, err := e.mailboxOf(ep).ask(k, units)
			return freed, err == nil

		case ep.word.CompareAndSwap(word, next):
			// The nudge goes first, as the goroutine woken last is the next to run.
			if to.Granted > from.Granted && ep.plan.Pending(to) == 0 {
				ep.mailbox.nudge()
			}
			for _, s := range ep.plan.Next[from.Granted:to.Granted] {
				s.Waiter.Call.wake()
			}
			return max(0, from.Held-to.Held), true
		}
	}
}
