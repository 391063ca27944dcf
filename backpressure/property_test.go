package backpressure

import (
	"context"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/permitgate/permitgate"
)

// gate returns the gate that m describes, at a second a step.
func (m *model) gate(t reporter, opts ...Option) *Gate {
	if m.maxWait > 0 {
		opts = append(opts, WithMaxWait(time.Duration(m.maxWait)*time.Second))
	}
	return newGate(t, append(opts, WithCapacity(m.capacity), WithCeiling(m.ceiling), WithRefillAmount(m.amount),
		WithRefillInterval(time.Duration(m.interval)*time.Second), WithQueueCapacity(m.queueCapacity),
		WithInitialTokens(m.capacity-m.withheld))...)
}

// resetOptions is for the argument of [model.reset].
func resetOptions(available *int64) []permitgate.ResetOption {
	if available == nil {
		return nil
	}
	return []permitgate.ResetOption{permitgate.WithAvailable(*available)}
}

// A run drives a gate and its model through the same calls.
type run struct {
	*model
	gate      *Gate
	calls     []*pendingCall // by id
	undecided bool           // the model can no longer tell what the gate does
}

// A pendingCall is an acquire, a try or a drain.
type pendingCall struct {
	cancel  context.CancelFunc
	ended   chan struct{} // closed after the two below are set
	release func()
	err     error
}

func newRun(t *rapid.T) *run {
	var m model
	m.capacity = rapid.Int64Range(1, 8).Draw(t, "capacity")
	m.ceiling = m.capacity + rapid.Int64Range(0, 16).Draw(t, "most lent")
	m.amount = rapid.Int64Range(1, 4).Draw(t, "amount")
	m.interval = rapid.IntRange(1, 4).Draw(t, "interval")
	m.queueCapacity = rapid.SampledFrom([]int{40, 40, 3, 0}).Draw(t, "queue capacity")
	m.withheld = rapid.Int64Range(0, m.capacity).Draw(t, "withheld")
	if rapid.IntRange(0, 3).Draw(t, "has a max wait") == 3 {
		m.interval, m.maxWait = m.interval+4, rapid.IntRange(1, 12).Draw(t, "max wait") // so that they seldom meet
	}
	return &run{model: m.clone(), gate: m.gate(t)}
}

// start makes a call on a goroutine of its own, and returns its id.
func (r *run) start(ended bool, do func(context.Context) (release func(), err error)) (id int) {
	ctx, cancel := context.WithCancel(context.Background())
	c := &pendingCall{cancel: cancel, ended: make(chan struct{})}
	if ended {
		cancel()
	}
	go func() {
		defer close(c.ended)
		c.release, c.err = do(ctx)
	}()
	synctest.Wait()
	r.calls = append(r.calls, c)
	return len(r.calls) - 1
}

func (c *pendingCall) outcome() error {
	select {
	case <-c.ended:
		return c.err
	default:
		return errWaiting
	}
}

func (r *run) acquire(weight int64, ended bool) {
	r.call(r.start(ended, func(ctx context.Context) (func(), error) {
		p, err := r.gate.AcquireN(ctx, weight)
		return p.Release, err
	}), weight, false, ended)
}

func (r *run) wait(steps int) {
	for range steps {
		r.undecided = r.undecided || !r.step()
	}
	pass(time.Duration(steps) * time.Second)
}

func (r *run) stop() {
	for _, c := range r.calls {
		c.cancel()
	}
	r.gate.Close()
}

var actions = []string{
	"acquire", "wait", "release", "enter", "wait", "release", "try", "cancel", "crowd", "reset", "release", "acquire",
	"drain", "ended",
}

func (r *run) act(t *rapid.T) {
	weights := rapid.Int64Range(0, r.capacity+1)
	switch kind := rapid.SampledFrom(actions).Draw(t, "action"); kind {
	case "acquire", "ended":
		r.acquire(weights.Draw(t, "weight"), kind == "ended")
	case "crowd":
		weight := weights.Draw(t, "weight")
		for range 10 {
			r.acquire(weight, false)
		}
	case "enter":
		request := permitgate.Request{Weight: weights.Draw(t, "weight"), Priority: permitgate.Priority(rapid.Int8().Draw(t, "priority"))}
		wantError(t, r.gate.Screen(request), r.screen(max(1, request.Weight)))
		r.call(r.start(false, func(ctx context.Context) (func(), error) {
			_, p, err := permitgate.Acquire(ctx, r.gate, request)
			return p.Release, err
		}), max(1, request.Weight), false, false)
	case "try":
		weight := weights.Draw(t, "weight")
		r.call(r.start(false, func(context.Context) (func(), error) {
			p, err := r.gate.TryAcquireN(weight)
			return p.Release, err
		}), weight, true, false)
	case "drain":
		r.drain(r.start(false, func(ctx context.Context) (func(), error) { return nil, r.gate.Drain(ctx) }))
	case "release":
		if holders := slices.Sorted(maps.Keys(r.holders)); len(holders) > 0 {
			id := rapid.SampledFrom(holders).Draw(t, "call")
			r.release(id)
			r.calls[id].release()
		}
	case "cancel":
		waiting := slices.Clone(r.drains)
		for _, w := range r.queue {
			waiting = append(waiting, w.id)
		}
		if len(waiting) > 0 {
			id := rapid.SampledFrom(waiting).Draw(t, "call")
			r.leave(id, context.Canceled)
			r.calls[id].cancel()
		}
	case "wait":
		r.wait(rapid.IntRange(1, 6).Draw(t, "steps"))
	case "reset":
		available := rapid.Ptr(rapid.Int64Range(-1, r.capacity+1), true).Draw(t, "available")
		wantError(t, r.gate.Reset(resetOptions(available)...), r.reset(available))
	}
}

func (r *run) compare(t *rapid.T) {
	if synctest.Wait(); r.undecided {
		return
	}
	c := r.counts()
	wantCounts(t, r.gate, c)
	if got, want := r.gate.Levels(), (permitgate.Levels{
		Capacity: r.capacity + c.lent, Active: c.active, Withheld: c.withheld, Lent: c.lent, Pending: c.pending, QueueCapacity: r.queueCapacity,
	}); got != want {
		t.Fatalf("got %+v, want %+v", got, want)
	}
	for id, c := range r.calls {
		wantError(t, c.outcome(), r.outcomes[id])
	}
}

func (r *run) actAndCompare(t *rapid.T, most int) {
	for left := most - rapid.IntRange(0, most).Draw(t, "fewer actions"); left > 0 && !r.undecided; left-- {
		r.act(t)
		r.compare(t)
	}
}

func TestTheGateFollowsItsModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			r := newRun(t)
			defer r.stop()
			r.actAndCompare(t, 80)

			r.gate.Close()
			r.close()
			r.compare(t)
			r.actAndCompare(t, 10)
		})
	})
}

func TestTheOldestWaiterIsServedWhileHoldersLeaveItRoomUnderTheCeiling(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			r := newRun(t)
			defer r.stop()
			r.actAndCompare(t, 12)
			if r.maxWait > 0 || len(r.queue) == 0 || r.held+r.queue[0].weight > r.ceiling {
				return
			}
			oldest := r.calls[r.queue[0].id]
			// Each refill adds at least one unit, and light callers keep coming.
			for range r.ceiling {
				r.acquire(1, false)
				r.wait(r.interval)
			}
			wantError(t, oldest.outcome(), nil)
		})
	})
}
