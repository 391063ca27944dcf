package bulkhead

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/clock"
	"github.com/permitgate/permitgate/internal/ledger"
	"github.com/permitgate/permitgate/internal/observe"
	"github.com/permitgate/permitgate/internal/refusal"
	"github.com/permitgate/permitgate/internal/sched"
)

// A request is what an acquire or a try asks of its key.
type request struct {
	weight   int64
	priority int8
	mayWait  bool
	age      ledger.Age
}

// inherit gives a request the priority of the user's request, unless it names one, and
// its age if the bulkhead sheds (rule 27).
func (b *Bulkhead) inherit(ctx context.Context, r request) request {
	origin := permitgate.OriginOf(ctx)
	r.priority = cmp.Or(r.priority, int8(origin.Priority))
	if b.config.Shedding {
		r.age = ledger.AgeOf(origin.Began)
	}
	return r
}

// watchedPriority is the priority that a call starts out with. A watcher hears of calls
// that find room too. With none, such a call does not look at its context.
func (b *Bulkhead) watchedPriority(ctx context.Context, named permitgate.Priority) permitgate.Priority {
	if b.watcher == nil {
		return named
	}
	return priorityUnder(ctx, named)
}

// priorityUnder is a function of its own to keep watchedPriority small enough to inline.
func priorityUnder(ctx context.Context, named permitgate.Priority) permitgate.Priority {
	return cmp.Or(named, permitgate.OriginOf(ctx).Priority)
}

func (r request) observed(key string) observe.Call {
	return observe.Call{Weight: r.weight, Key: key, Priority: r.priority}
}

// admit returns the partition in which the request now holds its units, and the
// watcher's token. The route, which may be nil, is a pointer so that the arguments fit in registers.
func (b *Bulkhead) admit(ctx context.Context, key string, route *string, r request) (p *partition, token int64, err error) {
	var wait time.Duration
	p, admitted, err := b.tryAlone(ctx, key, r, false)
	if err != nil && r.priority == 0 && (errors.Is(err, permitgate.ErrQueueFull) || errors.Is(err, ErrTooManyKeys)) {
		// The context is the user's code, so tryAlone could not ask it for the priority under
		// the lock. A higher one may yet take the place of a waiter. A lower one may find the
		// queue full, which is reported before too many keys.
		if r = b.inherit(ctx, r); r.priority != 0 {
			p, admitted, err = b.tryAlone(ctx, key, r, false)
		}
	}
	if err == nil && !admitted {
		began := b.now()
		err = b.actor().acquire(ctx, p, b.inherit(ctx, r))
		wait = b.now() - began
	}
	if b.watcher != nil || b.config.Tap.On() {
		token = b.report(ctx, p, key, route, r, wait, err)
	}
	return p, token, err
}

// now reads the clock only if somebody wants to know how long callers wait.
func (b *Bulkhead) now() time.Duration {
	if b.watcher == nil {
		return 0
	}
	return clock.Now()
}

// tryAlone admits or refuses a request without the actor. If it can do neither,
// the partition expects the request's message. It calls itself at most once, with
// caughtUp set.
func (b *Bulkhead) tryAlone(ctx context.Context, key string, r request, caughtUp bool) (p *partition, admitted bool, err error) {
	if r.weight < 1 {
		return nil, false, refusal.InvalidWeight(r.weight)
	}
	sched.Step("check context")
	if err := ctx.Err(); err != nil {
		return nil, false, err
	}
	if p, err = b.lockIfOpen(key); err != nil {
		return nil, false, err
	}
	if b.take(p, key, r.weight) {
		p.mu.Unlock()
		return p, true, nil
	}

	// The refusal comes before the listing, or a doomed call could get another
	// key refused.
	upToDate, err := b.refuse(p, r)
	if err == nil && p.list(key) {
		p.messages++
		p.mu.Unlock()
		return p, false, nil
	}
	p.unlock()
	switch {
	case err != nil:
		return nil, false, err
	case upToDate || caughtUp:
		return nil, false, p.shard.table.errFull
	}
	b.catchUp() // a release that has returned may yet free a key
	return b.tryAlone(ctx, key, r, true)
}

// lockIfOpen spares the user's functions the calls on a closed bulkhead.
func (b *Bulkhead) lockIfOpen(key string) (*partition, error) {
	if b.limits.Load().closed {
		return nil, permitgate.ErrClosed
	}
	return b.table.lock(key)
}

// take admits a caller who finds room and nobody waiting, in both stages at once.
// It needs the partition's lock.
func (b *Bulkhead) take(p *partition, key string, weight int64) bool {
	l := b.currentLimits()
	switch {
	case p.desk != nil || l.paused || l.closed || weight > l.capacityFor(p.terms)-p.held:
		return false
	case b.total == nil:
		if !p.list(key) {
			return false
		}
	// A release on its way may bring a partition's waiter to the total's free units.
	case !b.upToDate() || b.total.load() < weight || !p.list(key) || !b.total.add(-weight):
		return false
	}
	p.held += weight
	return true
}

// refuse returns the error that the actor would, if what it has published is up
// to date. It needs the partition's lock, and asks that under the total's too: the
// actor cannot then catch up between the reading and the asking.
func (b *Bulkhead) refuse(p *partition, r request) (upToDate bool, err error) {
	l := b.currentLimits()
	key := p.tally(l)
	var total *ledger.Tally
	if b.total != nil {
		b.total.mu.Lock()
		defer b.total.mu.Unlock()
		total = new(b.total.tally())
	}
	if l.paused || !b.upToDate() {
		return false, nil
	}
	return true, r.judge(&key, total)
}

// judge returns the refusal of a newcomer, or nil. The total, which may be nil,
// has a say if the partition would let the caller through, or if it is off.
func (r request) judge(key, total *ledger.Tally) error {
	admitted, err := key.Judge(r.weight, r.priority, r.mayWait)
	if err != nil {
		return atKey(err)
	}
	if total != nil && (admitted || total.Capacity == 0) {
		_, err = total.Judge(r.weight, r.priority, r.mayWait)
	}
	return err
}

// Give returns a permit's units to both stages.
//
// It does not wait for the actor. Whatever the caller does next goes behind this
// message, so nobody can tell. And a caller that acquires again is back in the
// queue before most other releases: if it slept here, all whose holds ended
// together would release first, and its key would miss a whole turn.
func (p *partition) Give(weight int64) {
	b := p.bulkhead
	p.mu.Lock()
	if p.desk == nil && (b.total == nil || b.total.add(weight)) {
		p.held -= weight
		p.unlock()
		return
	}
	p.messages++
	b.behind.Add(1)
	p.mu.Unlock()
	b.actor().post(message{kind: release, partition: p, weight: weight})
}
