package fair

import (
	"maps"
	"math"
	"time"

	"github.com/permitgate/permitgate/internal/ledger"
)

// A Turn is what a waiter says of itself as it joins a queue in which keys take turns.
type Turn struct {
	Key         string
	Cost        float64 // what serving it uses up of its key's share; positive and finite
	NewestFirst bool    // from now on each key's newest waiter goes first, even with no shedding
	Sheds       bool    // from now on the gate sheds, as by rule 18, or does not

	// These are for rule 27.
	Age   ledger.Age
	Began time.Duration // when the user's request did, or else the wait
	Brief float64       // from now on the oldest request goes first, until the queue has served this many units
}

// Turns is a [ledger.Chooser] for a gate that does not know who holds its units. The
// keys that wait are served equal costs (rule 26). It remembers nothing of other keys.
//
// Each of those keys has a tag, and the lowest tag goes next. A key that begins to wait
// gets the highest tag served so far, and each waiter's cost is added to it. This is
// Golestani's self-clocked fair queueing. The zero Turns is ready for use.
//
// Each priority has tags of its own. If they were shared, work at a higher one would run
// them up, and a key that began to wait would go behind the backlog of one that had stood still.
type Turns[T any] struct {
	next    Turn // of the last waiter to be expected
	queue   Queue[ledger.Waiter[T]]
	keys    map[claim]*claimant[T]
	tickets map[*ledger.Waiter[T]]*ticket[T]
	most    int              // waiters that the maps have held
	served  map[int8]float64 // by priority, the highest tag served since the queue was last empty
	units   float64          // granted since then
	left    *ticket[T]
}

type claim struct {
	key      string
	priority int8
}

type claimant[T any] struct {
	Key[ledger.Waiter[T]]
	name claim
	tag  float64
}

type ticket[T any] struct {
	place Place[ledger.Waiter[T]]
	key   *claimant[T]
	cost  float64
}

// Foremost is for the ledger, as are the other methods.
func (t *Turns[T]) Foremost(units int64, newest bool) *ledger.Waiter[T] {
	switch {
	case newest || t.next.NewestFirst:
		return t.queue.First(units, Newest)
	case t.units < t.next.Brief:
		return t.queue.First(units, Earliest)
	}
	return t.queue.First(units, Oldest)
}

// Joined gives w the turn that was expected.
func (t *Turns[T]) Joined(w *ledger.Waiter[T]) {
	if t.tickets == nil {
		t.keys, t.tickets = map[claim]*claimant[T]{}, map[*ledger.Waiter[T]]*ticket[T]{}
		t.served = map[int8]float64{}
	}
	if len(t.tickets) == 0 {
		clear(t.served)
		t.units = 0
	}
	name := claim{t.next.Key, w.Priority}
	key := t.keys[name]
	if key == nil {
		key = &claimant[T]{name: name}
		t.keys[name] = key
		t.retag(key, t.served[w.Priority]+t.next.Cost)
	}
	own := &ticket[T]{key: key, cost: t.next.Cost}
	t.tickets[w], t.most = own, max(t.most, len(t.tickets)+1)
	t.queue.Add(&key.Key, &own.place, w, Call{Weight: w.Weight, Priority: w.Priority, Age: t.next.Age, Began: t.next.Began})
}

// Left forgets a key's tag with its last waiter at that priority.
func (t *Turns[T]) Left(w *ledger.Waiter[T]) {
	t.left = t.tickets[w]
	delete(t.tickets, w)
	t.queue.Remove(&t.left.place)
	if key := t.left.key; len(key.lanes) == 0 {
		delete(t.keys, key.name)
	}
	if t.most > 64 && len(t.tickets) < t.most/8 { // a map never shrinks
		t.keys, t.tickets, t.most = maps.Collect(maps.All(t.keys)), maps.Collect(maps.All(t.tickets)), len(t.tickets)
	}
}

// Admitted charges the key of the waiter that has just left. A newcomer that fits has
// taken nobody's turn, even if it reuses the Waiter of one that was shed.
func (t *Turns[T]) Admitted(w *ledger.Waiter[T], waited bool) {
	if own := t.left; waited {
		t.served[w.Priority] = max(t.served[w.Priority], own.key.tag)
		t.retag(own.key, own.key.tag+own.cost)
		t.units += float64(w.Weight)
	}
	t.left = nil
}

// Expect takes the turn of the waiter that the ledger is about to be given.
func (t *Turns[T]) Expect(turn Turn) { t.next, t.left = turn, nil }

// retag relies on positive floats being in the order of their bits.
func (t *Turns[T]) retag(key *claimant[T], tag float64) {
	key.tag = tag
	t.queue.Set(&key.Key, int64(math.Float64bits(tag)), 1)
}
