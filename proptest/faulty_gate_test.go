package proptest

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/model"
	"github.com/permitgate/permitgate/proptest/internal/call"
)

// Mistakes with goroutines, contexts and the clock.
const (
	deadContextAdmitted fault = "a dead context is admitted when units are free"
	maxWaitRunsLate     fault = "the maximum wait runs out late"
	releaseIsAsync      fault = "release returns before it has taken effect"
	checkThenTake       fault = "check and take are two steps"
	checkThenQueue      fault = "a wake-up is lost between the check and the queue"
	cancelDropsGrant    fault = "a grant that loses to a cancellation is not given back"
	snapshotIsTorn      fault = "a snapshot is read in two steps"
)

// A lockedGate is a ledger behind a mutex. With no fault it is a second
// implementation of the rules.
type lockedGate struct {
	mu      sync.Mutex
	ledger  *ledger
	lastID  model.ID
	replies map[model.ID]chan error
	reason  error

	fault   fault
	maxWait time.Duration
}

func faultyGate(f fault) Subject {
	return withEveryFeature(func(c Config) (Gate, error) {
		if _, made := call.Config(c).Model(); made != model.OK {
			return Gate{}, permitgate.ErrInvalidConfig
		}
		g := &lockedGate{ledger: newLedger(call.Config(c), f), replies: map[model.ID]chan error{}, fault: f, maxWait: c.MaxWait}
		if f == maxWaitRunsLate {
			g.maxWait *= 2
		}
		do := func(verb call.Verb, n int64, reason error) model.Outcome {
			g.mu.Lock()
			defer g.mu.Unlock()
			g.reason = reason
			return g.apply(call.Op{Verb: verb, N: n})
		}
		return Gate{
			Acquire:    func(ctx context.Context, n int64) (func(), error) { return g.ask(ctx, call.Acquire, n) },
			TryAcquire: func(n int64) (func(), error) { return g.ask(context.Background(), call.Try, n) },
			Drain: func(ctx context.Context) error {
				_, err := g.ask(ctx, call.Drain, 0)
				return err
			},
			Release:        func(n int64) int64 { return do(call.ReleaseUnits, n, nil).Freed },
			Refill:         func(n int64) int64 { return do(call.Refill, n, nil).Freed },
			Reset:          func(reason error) error { return errorOf[do(call.Reset, 0, reason).Result] },
			ResetAvailable: func(reason error, n int64) error { return errorOf[do(call.ResetAvailable, n, reason).Result] },
			Resize:         func(n int64) error { return errorOf[do(call.Resize, n, nil).Result] },
			Close:          func() { do(call.Close, 0, nil) },
			Snapshot:       g.snapshot,
		}, nil
	})
}

var errorOf = map[model.Result]error{
	model.InvalidConfig: permitgate.ErrInvalidConfig, model.InvalidWeight: permitgate.ErrInvalidWeight,
	model.TooHeavy: permitgate.ErrTooHeavy, model.Unavailable: permitgate.ErrUnavailable,
	model.QueueFull: permitgate.ErrQueueFull, model.Closed: permitgate.ErrClosed,
	model.ContextDone: permitgate.ErrWaitTimeout, // unless the context has ended
}

// apply needs the lock.
func (g *lockedGate) apply(op call.Op) model.Outcome {
	out := g.ledger.apply(op)
	for _, w := range out.Woken {
		err := errorOf[w.Result]
		if w.Result == model.Reset {
			err = fmt.Errorf("%w: %w", permitgate.ErrReset, g.reason)
		}
		g.replies[w.ID] <- err
		delete(g.replies, w.ID)
	}
	return out
}

func (g *lockedGate) tell(verb call.Verb, id model.ID) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.apply(call.Op{Verb: verb, ID: id})
}

// stumble lets go of the lock where it must not.
func (g *lockedGate) stumble() {
	g.mu.Unlock()
	runtime.Gosched()
	g.mu.Lock()
}

func (g *lockedGate) snapshot() permitgate.Snapshot {
	g.mu.Lock()
	defer g.mu.Unlock()
	s := g.ledger.snapshot()
	if g.fault == snapshotIsTorn {
		g.stumble()
		s.Available = g.ledger.available()
	}
	return permitgate.Snapshot(s)
}

func (g *lockedGate) ask(ctx context.Context, verb call.Verb, weight int64) (release func(), err error) {
	reply := make(chan error, 1)
	id, result := g.enter(call.Op{Verb: verb, N: weight, Dead: ctx.Err() != nil}, reply)
	release = func() { g.tell(call.Release, id) }
	if g.fault == releaseIsAsync {
		release = func() { go g.tell(call.Release, id) }
	}

	switch err = errorOf[result]; result {
	case model.ContextDone:
		err = ctx.Err()
	case model.Waiting:
		err = g.await(ctx, verb, id, reply)
		if ended := ctx.Err(); ended != nil && (verb == call.Acquire || err != nil) {
			if err == nil && g.fault != cancelDropsGrant {
				release()
			}
			err = ended
		}
	}
	if err != nil {
		return nil, err
	}
	return release, nil
}

func (g *lockedGate) enter(op call.Op, reply chan error) (model.ID, model.Result) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.lastID++
	op.ID = g.lastID
	op.Dead = op.Dead && (g.fault != deadContextAdmitted || !g.ledger.fits(op.N))

	result := g.ledger.judge(op)
	switch {
	case g.fault == checkThenTake && result == model.OK:
		g.stumble()
		g.ledger.admit(op)
	case g.fault == checkThenQueue && result == model.Waiting && g.hasWayOut():
		g.ledger.queue = append(g.ledger.queue, op)
	default:
		result = g.apply(op).Result
	}
	if result == model.Waiting {
		g.replies[op.ID] = reply
	}
	return op.ID, result
}

// hasWayOut stumbles, and reports whether Close could still end a wait.
func (g *lockedGate) hasWayOut() bool {
	g.stumble()
	return !g.ledger.closed
}

func (g *lockedGate) await(ctx context.Context, verb call.Verb, id model.ID, reply chan error) error {
	var expired <-chan time.Time
	if g.maxWait > 0 && verb == call.Acquire {
		expired = time.After(g.maxWait)
	}
	select {
	case err := <-reply:
		return err
	case <-ctx.Done():
	case <-expired:
	}
	g.tell(call.Cancel, id)
	return <-reply
}
