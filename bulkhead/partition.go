package bulkhead

import (
	"cmp"

	"github.com/permitgate/permitgate/internal/ledger"
	"github.com/permitgate/permitgate/internal/sched"
	"github.com/permitgate/permitgate/internal/setting"
)

// A table finds the partition of a key.
type table interface {
	// lock returns the key's partition, locked. It may not be listed yet.
	lock(key string) (*partition, error)
	// each visits the listed partitions, and some idle ones, under their locks.
	// It takes every lock that the table has, so it outlasts whoever held one when
	// it began.
	each(visit func(*partition))
}

// A partition is the first stage, as callers see it. Its lock makes a call's two
// stages and the key's coming or going one step. It guards no queue, and nobody
// waits or runs the user's code under it.
type partition struct {
	bulkhead *Bulkhead
	mu       *sched.Mutex
	shard    *shard // nil in a hashed table

	// The rest is under the lock.
	key      string // empty for a shard's resident; see name
	terms    terms
	held     int64 // units, also of callers that wait for the total
	desk     *desk // while the actor has the partition, and alone may change held
	messages int32 // on their way to the actor; they keep the key in use
	index    uint16
	listed   bool // in its table; a hashed table's always are
}

// terms are what the user's functions say of a key. Zero is the default.
type terms struct {
	capacity, share int64
	asOf            uint64 // calls of Refresh begun before they were asked
}

// update keeps the later of two answers.
func (t *terms) update(next terms) {
	if next.asOf > t.asOf {
		*t = next
	}
}

func (c *config) termsOf(key string, asOf uint64) (terms, error) {
	t := terms{asOf: asOf}
	if c.capacityOf != nil {
		t.capacity = c.capacityOf(key)
	}
	if c.shareOf != nil {
		t.share = c.shareOf(key)
	}
	return t, cmp.Or(
		setting.AtLeast("a capacity from WithCapacityOf", t.capacity, 0),
		setting.AtLeast("a share from WithFairShare", t.share, 0))
}

func (c *config) hasTerms() bool { return c.capacityOf != nil || c.shareOf != nil }

func (l *limits) capacityFor(t terms) int64 {
	if t.capacity != 0 {
		return t.capacity
	}
	return l.capacity
}

// books gives a partition's ledger its settings. The max weight makes it refuse
// what the total never could grant, which would first sit out its queue.
func (p *partition) books(l *limits) ledger.Books {
	capacity := l.capacityFor(p.terms)
	return ledger.Books{
		Limits: ledger.Limits{Capacity: capacity, MaxWeight: min(capacity, l.total)}, Held: p.held,
		QueueCapacity: p.bulkhead.config.QueueCapacity, Closed: l.closed,
	}
}

func (p *partition) tally(l *limits) ledger.Tally {
	if p.desk != nil {
		return p.desk.published
	}
	return ledger.Tally{Books: p.books(l)}
}

// name returns the partition's key, which is empty in a hashed table. It needs the lock.
func (p *partition) name() string {
	if p.shard != nil && p == &p.shard.resident {
		return string(p.shard.residentKey)
	}
	return p.key
}

// list puts the key in use, unless too many are.
func (p *partition) list(key string) bool { return p.listed || p.shard.add(key, p) }

// unlock frees the key if nothing keeps it in use.
func (p *partition) unlock() {
	if p.shard != nil && p.held == 0 && p.desk == nil && p.messages == 0 {
		p.shard.remove(p)
	}
	p.mu.Unlock()
}
