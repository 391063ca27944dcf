package proptest

import (
	"cmp"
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
	deadContextAdmitted   fault = "a dead context is admitted when units are free"
	maxWaitRunsEarly      fault = "the maximum wait runs out a microsecond early"
	shrinkIsPlainTooHeavy fault = "a shrink's error is a plain ErrTooHeavy"
	releaseIsAsync        fault = "release returns before it has taken effect"
	checkThenTake         fault = "check and take are two steps"
	checkThenQueue        fault = "a wake-up is lost between the check and the queue"
	cancelDropsGrant      fault = "a grant that loses to a cancellation is not given back"
	snapshotIsTorn        fault = "a snapshot is read in two steps"
	screenIgnoresPriority fault = "Screen refuses a caller that would put another out"
	putOutThenJoin        fault = "putting out and joining are two steps"
)

// A lockedGate is a ledger behind a mutex. With no fault it is a second
// implementation of the rules.
type lockedGate struct {
	mu      sync.Mutex
	ledger  *ledger
	lastID  model.ID
	replies map[model.ID]chan error
	reason  error

	fault fault
}

func faultyGate(f fault) Subject {
	return withEveryFeature(func(c Config) (Gate, error) {
		if _, made := c.internal().Model(); made != model.OK {
			return Gate{}, permitgate.ErrInvalidConfig
		}
		g := &lockedGate{ledger: newLedger(c.internal(), f), replies: map[model.ID]chan error{}, fault: f}
		do := func(verb call.Verb, n int64, reason error) model.Outcome {
			g.mu.Lock()
			defer g.mu.Unlock()
			g.reason = reason
			return g.apply(call.Op{Verb: verb, N: n})
		}
		return Gate{
			Acquire: func(ctx context.Context, n int64) (func(), error) {
				return g.ask(ctx, call.Op{Verb: call.Acquire, N: n})
			},
			Enter: func(ctx context.Context, r permitgate.Request) (func(), error) {
				return g.ask(ctx, call.Op{Verb: call.Acquire, N: r.Weight, Priority: int8(r.Priority)})
			},
			TryAcquire: func(n int64) (func(), error) { return g.ask(context.Background(), call.Op{Verb: call.Try, N: n}) },
			Drain: func(ctx context.Context) error {
				_, err := g.ask(ctx, call.Op{Verb: call.Drain})
				return err
			},
			Release:        func(n int64) int64 { return do(call.ReleaseUnits, n, nil).Freed },
			Refill:         func(n int64) int64 { return do(call.Refill, n, nil).Freed },
			Reset:          func(reason error) error { return errorOf[do(call.Reset, 0, reason).Result] },
			ResetAvailable: func(reason error, n int64) error { return errorOf[do(call.ResetAvailable, n, reason).Result] },
			Resize:         func(n int64) error { return errorOf[do(call.Resize, n, nil).Result] },
			ResizeQueue:    func(n int) error { return errorOf[do(call.ResizeQueue, int64(n), nil).Result] },
			Close:          func() { do(call.Close, 0, nil) },
			Snapshot:       g.snapshot,
			Backlog:        g.backlog,
			Screen:         g.screen,
		}, nil
	})
}

var errorOf = map[model.Result]error{
	model.InvalidConfig: permitgate.ErrInvalidConfig, model.InvalidWeight: permitgate.ErrInvalidWeight,
	model.TooHeavy: permitgate.ErrTooHeavy, model.Unavailable: permitgate.ErrUnavailable,
	model.QueueFull: permitgate.ErrQueueFull, model.Closed: permitgate.ErrClosed, model.Shed: permitgate.ErrShed,
	model.ContextDone: permitgate.ErrWaitTimeout, // unless the context has ended
}

// apply needs the lock.
func (g *lockedGate) apply(op call.Op) model.Outcome {
	out := g.ledger.apply(op)
	g.reply()
	return out
}

// reply tells those that the ledger has woken, and needs the lock.
func (g *lockedGate) reply() {
	for _, w := range g.ledger.woken {
		err := errorOf[w.Result]
		switch {
		case w.Result == model.Reset:
			err = fmt.Errorf("%w: %w", permitgate.ErrReset, g.reason)
		case w.Result == model.TooHeavy && g.fault != shrinkIsPlainTooHeavy:
			err = permitgate.ErrShrunk
		}
		g.replies[w.ID] <- err
		delete(g.replies, w.ID)
	}
	g.ledger.woken = nil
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

func (g *lockedGate) backlog() (units, heaviest int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.ledger.backlog()
}

func (g *lockedGate) screen(r permitgate.Request) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.fault == screenIgnoresPriority {
		r.Priority = 0
	}
	return errorOf[g.ledger.judge(call.Op{Verb: call.Acquire, N: cmp.Or(r.Weight, 1), Priority: int8(r.Priority)})]
}

func (g *lockedGate) ask(ctx context.Context, op call.Op) (release func(), err error) {
	reply := make(chan error, 1)
	op.Dead = ctx.Err() != nil
	id, result, patience := g.enter(op, reply)
	release = func() { g.tell(call.Release, id) }
	if g.fault == releaseIsAsync {
		release = func() { go g.tell(call.Release, id) }
	}

	switch err = errorOf[result]; result {
	case model.ContextDone:
		err = ctx.Err()
	case model.Waiting:
		err = g.await(ctx, id, patience, reply)
		if ended := ctx.Err(); ended != nil && (op.Verb == call.Acquire || err != nil) {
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

func (g *lockedGate) enter(op call.Op, reply chan error) (_ model.ID, result model.Result, patience time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.lastID++
	op.ID = g.lastID
	op.Dead = op.Dead && (g.fault != deadContextAdmitted || !g.ledger.fits(op.N))
	g.replies[op.ID] = reply

	result = g.ledger.judge(op)
	switch {
	case g.fault == checkThenTake && result == model.OK:
		g.stumble()
		g.ledger.admit(op)
	case g.fault == checkThenQueue && result == model.Waiting && !g.ledger.full() && g.hasWayOut():
		g.ledger.enqueue(op)
	case g.fault == putOutThenJoin && result == model.Waiting && g.ledger.full() && g.makesRoom(op):
		g.ledger.enqueue(op)
		g.ledger.serve()
	default:
		result = g.apply(op).Result
	}
	if g.reply(); result != model.Waiting {
		delete(g.replies, op.ID)
	}
	if op.Verb == call.Acquire {
		patience = g.ledger.patience(op)
	}
	return op.ID, result, patience
}

func (g *lockedGate) makesRoom(op call.Op) bool {
	g.ledger.putOut(op)
	g.reply()
	return g.hasWayOut()
}

// hasWayOut stumbles, and reports whether Close could still end a wait.
func (g *lockedGate) hasWayOut() bool {
	g.stumble()
	return !g.ledger.closed
}

func (g *lockedGate) await(ctx context.Context, id model.ID, patience time.Duration, reply chan error) error {
	var expired <-chan time.Time
	if patience > 0 {
		if g.fault == maxWaitRunsEarly {
			patience -= time.Microsecond
		}
		expired = time.After(patience)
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
