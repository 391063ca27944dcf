package etcdgate

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/permitgate/permitgate/contrib/etcdgate/internal/protocol"
)

// A link is one member's way to the store.
type link struct {
	store *simStore
	life  context.Context // of the simulation, which a request can outlive its caller in

	mu     sync.Mutex
	random *rand.Rand
	faults faults
	// loseRenewals is how many of the next renewals vanish.
	loseRenewals int

	watches atomic.Int64 // how many were started
}

// faults are what a link does to messages. Each is delayed on its own, so they overtake each other.
type faults struct {
	cut         bool          // nothing gets through
	delay       time.Duration // each way, at most, on top of a millisecond
	lostCalls   float64       // the chance that a request vanishes
	lostReplies float64
	lateCalls   float64 // the chance that a request fails at once, and takes effect later
	deaf        bool    // watches report nothing
}

var errSimulated = errors.New("simulated failure")

func (l *link) set(f faults) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.faults = f
}

// draw returns the faults, a delay and a number to compare with their chances.
func (l *link) draw() (faults, time.Duration, float64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.faults, time.Millisecond + time.Duration(l.random.Int64N(int64(l.faults.delay+time.Millisecond))), l.random.Float64()
}

func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

func (l *link) exchange(ctx context.Context, serve func() protocol.Reply) protocol.Reply {
	replies := make(chan protocol.Reply, 1)
	go func() {
		f, delay, dice := l.draw()
		if f.cut || dice < f.lostCalls {
			return
		}
		late := 1-dice < f.lateCalls
		if late {
			replies <- protocol.Reply{Err: errSimulated}
			delay += time.Duration(delay.Microseconds()%1000) * time.Millisecond
		}
		var r protocol.Reply
		if sleep(l.life, delay) {
			l.store.locked(func() { r = serve() })
		}
		if f, delay, dice = l.draw(); !late && !f.cut && dice >= f.lostReplies && sleep(l.life, delay) {
			replies <- r
		}
	}()
	select {
	case r := <-replies:
		return r
	case <-ctx.Done():
		return protocol.Reply{Err: ctx.Err()}
	}
}

func (l *link) close() {}

func (l *link) call(ctx context.Context, c protocol.Call) protocol.Reply {
	l.mu.Lock()
	lost := c.Kind == protocol.Renew && l.loseRenewals > 0
	if lost {
		l.loseRenewals--
	}
	l.mu.Unlock()
	if lost {
		<-ctx.Done()
		return protocol.Reply{Err: ctx.Err()}
	}
	return l.exchange(ctx, func() protocol.Reply { return l.store.serve(c) })
}

func (l *link) setLimit(ctx context.Context, limit protocol.Limit, guard int64) protocol.Reply {
	return l.exchange(ctx, func() protocol.Reply {
		if l.store.full {
			return protocol.Reply{Err: errNoSpace}
		}
		stored := l.store.keys[protocol.LimitKey].Revision == guard
		if stored {
			l.store.commit(protocol.Entry{Key: protocol.LimitKey, Value: limit.Encode()})
		}
		return protocol.Reply{Stored: stored, View: l.store.view()}
	})
}

func (l *link) watch(ctx context.Context, after int64, report func([]protocol.Entry)) {
	l.watches.Add(1)
	for s := l.store; ; {
		s.mu.Lock()
		first, _ := slices.BinarySearchFunc(s.log, after+1, func(e protocol.Entry, revision int64) int { return int(e.Revision - revision) })
		changes, changed, compacted := s.log[first:], s.changed, after < s.compacted
		s.mu.Unlock()
		if compacted {
			return
		}
		if len(changes) == 0 {
			select {
			case <-changed:
				continue
			case <-ctx.Done():
				return
			}
		}
		f, delay, _ := l.draw()
		if f.cut || f.deaf {
			delay = 100 * time.Millisecond
		}
		if !sleep(ctx, delay) {
			return
		}
		if !f.cut && !f.deaf {
			report(changes)
			after = changes[len(changes)-1].Revision
		}
	}
}
