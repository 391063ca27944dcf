package proptest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate/proptest/internal/call"
	"github.com/permitgate/permitgate/proptest/internal/history"
)

const checkerTimeout = time.Minute

type historyCounts struct{ histories, calls, overlapping int }

// linearizable records and judges that many histories. The seed fixes the calls
// of each, and the Go scheduler their order.
func (k *kit) linearizable(t *testing.T, seed uint64, histories int) (counts historyCounts, err error) {
	for i := range histories {
		rec, err := k.history(t, historyDice(seed, i))
		if err != nil {
			return counts, fmt.Errorf("history %d of -rapid.seed=%d: %w", i, seed, err)
		}
		calls, overlapping := rec.Calls()
		counts = historyCounts{counts.histories + 1, counts.calls + calls, counts.overlapping + overlapping}
	}
	return counts, nil
}

func historyDice(seed uint64, i int) dice { return rand.New(rand.NewPCG(seed, uint64(i))).IntN }

func (k *kit) history(t *testing.T, roll dice) (*history.Recorder, error) {
	p := k.plan(roll)
	var rec *history.Recorder
	err := call.InBubble(t, func() error {
		gate, err := k.open(p.config)
		if err != nil {
			return err
		}
		if roll.oneIn(2) {
			gate.Acquire, gate.Enter = slowly(gate.Acquire), slowly(gate.Enter)
		}
		rec = history.NewRecorder(p.config, gate, append(slices.Concat(p.clients...), p.scene...))
		rec.ReleaseOnce, rec.TellsShrunk = !k.DoubleRelease, k.Shrunk
		if err = setScene(rec, p.scene); err == nil {
			err = runClients(rec, p.clients, roll)
		}
		rec.Stop(err)
		return err
	})
	if err == nil {
		err = rec.Judge(checkerTimeout)
	} else if rec != nil {
		err = fmt.Errorf("%w\n%v", err, rec)
	}
	return rec, err
}

func setScene(rec *history.Recorder, scene []call.Op) error {
	for _, op := range scene {
		if op.Verb == call.Sleep {
			time.Sleep(op.Duration())
		} else {
			go rec.Do(1, op)
		}
		synctest.Wait()
		if _, err := rec.Rest(); err != nil {
			return err
		}
	}
	return nil
}

// runClients runs each client on a goroutine. Whenever all are stuck, it notes
// who waits, and helps them on with a release and a cancellation that race.
func runClients(rec *history.Recorder, clients [][]call.Op, roll dice) error {
	var sleeping, arrivals atomic.Int64
	var failed atomic.Bool
	defer func() {
		for failed.Store(true); sleeping.Load() > 0; synctest.Wait() {
			time.Sleep(time.Millisecond) // the bubble's clock stops when the check returns
		}
	}()
	start := func(client int, ops ...call.Op) {
		yields := roll(1 << 30)
		go func() {
			for i, op := range ops {
				if yields>>i&1 == 1 {
					runtime.Gosched()
				}
				switch meet(&arrivals); {
				case failed.Load():
				case op.Verb == call.Sleep:
					sleeping.Add(1)
					time.Sleep(op.Duration())
					sleeping.Add(-1)
				default:
					rec.Do(client, op)
				}
			}
		}()
	}
	for c, ops := range clients {
		start(c+2, ops...)
	}

	var evicted call.Op
	for {
		synctest.Wait()
		blocked, err := rec.Rest()
		if err != nil {
			return err
		}
		if slices.Contains(blocked, evicted) {
			return fmt.Errorf("%q outlasts the end of its context, or Close", evicted)
		}
		if rec.Gate.Has(call.Snapshot) {
			rec.Do(0, call.Op{Verb: call.Snapshot})
		}
		// Not always, as it has the engine make a fresh plan.
		if rec.Gate.Has(call.Backlog) && len(blocked) > 1 && roll.oneIn(3) {
			rec.Do(0, call.Op{Verb: call.Backlog})
		}
		holders, sleepers := rec.Holders(), int(sleeping.Load())
		if len(holders)+len(blocked)+sleepers == 0 {
			return nil
		}
		if sleepers > 0 || roll.oneIn(4) {
			time.Sleep(time.Millisecond) // wakes with the sleepers, and with waits that run out
		}
		if len(holders) > 0 && sleepers == 0 {
			start(0, call.Op{Verb: call.Release, ID: pick(roll, holders...)})
		}
		if len(blocked) > 0 && (len(holders) == 0 || roll.oneIn(2)) {
			if evicted = pick(roll, blocked...); evicted.Endless {
				start(1, call.Op{Verb: call.Close})
			} else {
				start(1, call.Op{Verb: call.Cancel, ID: evicted.ID})
			}
		}
	}
}

// meet holds a client back for a moment, so that its call starts together with
// one on another processor.
func meet(arrivals *atomic.Int64) {
	if n := arrivals.Add(1); n%2 == 1 {
		for spins := 0; spins < 2000 && arrivals.Load() == n; spins++ {
		}
	}
}

func slowly[R any](acquire func(context.Context, R) (func(), error)) func(context.Context, R) (func(), error) {
	if acquire == nil {
		return nil
	}
	return func(ctx context.Context, r R) (func(), error) { return acquire(slowContext{ctx}, r) }
}

// A slowContext lets others run in the middle of an acquire, even when they
// have to share its processor.
type slowContext struct{ context.Context }

func (c slowContext) Done() <-chan struct{} {
	runtime.Gosched()
	return c.Context.Done()
}

func (c slowContext) Err() error {
	defer runtime.Gosched()
	return c.Context.Err()
}
