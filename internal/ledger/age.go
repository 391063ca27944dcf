package ledger

import "time"

// An Age is how long a user's request had been under way when one of its calls asked for
// units, in whole milliseconds up to a minute (rule 27). It is 0 for a new request, and
// for a call that belongs to none.
type Age uint16

// AgeOf returns the age of a request that began then. For the zero time it reads no clock.
func AgeOf(began time.Time) Age {
	if began.IsZero() {
		return 0
	}
	return Age(min(max(0, time.Since(began)), time.Minute).Milliseconds())
}

// elders are the indexes of a line's waiters that have an age. Few lines ever need one.
type elders struct{ byAge, byStart ranking }

// eldest returns the waiter of the greatest age that weighs at most units, and the newest
// of those that are level. It returns nil if only waiters with no age are that light.
func (q *Line[T]) eldest(units int64) *Waiter[T] {
	return q.lowest(&q.elders.byAge, units, func(w *Waiter[T]) int64 { return -(int64(w.Age)<<32 | int64(w.slot)) })
}

// Earliest is Foremost for a line whose waiters have the start of their request in Since.
// It returns the one that weighs at most units and whose request began first, or nil.
// A waiter with no age is its own request, so those go by arrival.
func (q *Line[T]) Earliest(units int64) *Waiter[T] {
	oldest := q.Foremost(units, false)
	if oldest == nil || q.elders == nil {
		return oldest
	}
	if w := q.lowest(&q.elders.byStart, units, func(w *Waiter[T]) int64 { return int64(w.Since) }); w != nil && w.Since < oldest.Since {
		return w
	}
	return oldest
}

// lowest searches one of the indexes, and brings it up to date as it goes. Joining and
// leaving therefore take no longer for it, and a gate that is not overloaded never pays.
func (q *Line[T]) lowest(r *ranking, units int64, keyOf func(*Waiter[T]) int64) *Waiter[T] {
	for ; r.indexed < len(q.slots); r.indexed++ {
		if s := q.slots[r.indexed]; q.occupied(r.indexed) && s.Waiter.Age > 0 {
			r.add(keyOf(s.Waiter), s.Weight, r.indexed)
		}
	}
	for {
		n := r.root.firstWithin(units)
		if n == nil {
			return nil
		}
		if q.occupied(n.slot) {
			return q.slots[n.slot].Waiter
		}
		r.root = r.root.without(n)
	}
}
