package backpressure

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/permitgate/permitgate"
)

// A model is the package's rules, on a clock of whole steps. It keeps the loan
// as a count of its own, where the gate derives it.
type model struct {
	capacity, ceiling, amount int64
	queueCapacity, interval   int

	held, withheld, lent int64
	waited               int // steps during which someone has waited
	queue                []*claim
	closed               bool
}

// A claim is one call, and how it has ended so far.
type claim struct {
	weight   int64
	outcome  error
	released bool
}

func (m *model) free() int64 { return m.capacity + m.lent - m.withheld - m.held }

func (m *model) call(weight int64, try bool) *claim {
	c := &claim{weight: weight}
	switch {
	case weight < 1:
		c.outcome = permitgate.ErrInvalidWeight
	case m.closed:
		c.outcome = permitgate.ErrClosed
	case weight > m.capacity:
		c.outcome = permitgate.ErrTooHeavy
	case len(m.queue) == 0 && weight <= m.free():
		m.held += weight
	case try:
		c.outcome = permitgate.ErrUnavailable
	case len(m.queue) >= m.queueCapacity:
		c.outcome = permitgate.ErrQueueFull
	default:
		c.outcome = errWaiting
		m.queue = append(m.queue, c)
	}
	return c
}

func (m *model) serve() {
	for len(m.queue) > 0 && m.queue[0].weight <= m.free() {
		m.held += m.queue[0].weight
		m.queue[0].outcome = nil
		m.queue = m.queue[1:]
	}
	if len(m.queue) == 0 {
		m.lent -= min(m.lent, m.free())
	}
}

func (m *model) release(c *claim) {
	if c.outcome == nil && !c.released {
		c.released = true
		m.held -= c.weight
		m.serve()
	}
}

func (m *model) cancel(c *claim) {
	if i := slices.Index(m.queue, c); i >= 0 {
		c.outcome = context.Canceled
		m.queue = slices.Delete(m.queue, i, i+1)
		m.serve()
	}
}

func (m *model) step() {
	if len(m.queue) == 0 {
		return
	}
	if m.waited++; m.waited%m.interval != 0 {
		return
	}
	for range m.amount + int64(len(m.queue)+9)/10 {
		if m.withheld > 0 {
			m.withheld--
		} else if m.capacity+m.lent < m.ceiling {
			m.lent++
		}
	}
	m.serve()
}

func (m *model) failWaiters(err error) {
	for _, c := range m.queue {
		c.outcome = err
	}
	m.queue = nil
	m.serve()
}

// reset takes a nil available for a reset without that option.
func (m *model) reset(available *int64) error {
	switch {
	case available != nil && *available < 0:
		return permitgate.ErrInvalidConfig
	case m.closed:
		return permitgate.ErrClosed
	}
	m.failWaiters(permitgate.ErrReset)
	if available != nil {
		m.withheld = max(0, m.capacity-m.held-*available)
	}
	return nil
}

func (m *model) counts() counts {
	return counts{m.held + m.withheld, m.free(), m.withheld, m.lent, len(m.queue)}
}

// A run drives a gate and its model through the same calls.
type run struct {
	model
	gate      *Gate
	claims    []*claim
	producers []*producer // one for each claim
}

func newRun(t *rapid.T) *run {
	r := new(run)
	r.capacity = rapid.Int64Range(1, 8).Draw(t, "capacity")
	r.ceiling = r.capacity + rapid.Int64Range(0, 16).Draw(t, "most lent")
	r.amount = rapid.Int64Range(1, 4).Draw(t, "amount")
	r.interval = rapid.IntRange(1, 4).Draw(t, "interval")
	r.queueCapacity = rapid.SampledFrom([]int{40, 40, 3, 0}).Draw(t, "queue capacity")
	r.withheld = rapid.Int64Range(0, r.capacity).Draw(t, "withheld")
	r.gate = newGate(t, WithCapacity(r.capacity), WithCeiling(r.ceiling), WithRefillAmount(r.amount),
		WithRefillInterval(time.Duration(r.interval)*time.Second), WithQueueCapacity(r.queueCapacity),
		WithInitialTokens(r.capacity-r.withheld))
	return r
}

func (r *run) act(t *rapid.T) {
	switch kind := rapid.SampledFrom(actions).Draw(t, "action"); kind {
	case "acquire", "crowd":
		weight, n := rapid.Int64Range(0, r.capacity+1).Draw(t, "weight"), 1
		if kind == "crowd" {
			n = 10
		}
		for range n {
			r.claims = append(r.claims, r.call(weight, false))
			r.producers = append(r.producers, produce(context.Background(), r.gate, weight))
		}
	case "try":
		weight, p := rapid.Int64Range(0, r.capacity+1).Draw(t, "weight"), &producer{cancel: func() {}}
		p.finish(r.gate.TryAcquireN(weight))
		r.claims, r.producers = append(r.claims, r.call(weight, true)), append(r.producers, p)
	case "release":
		if i, ok := r.pick(t, nil); ok {
			r.release(r.claims[i])
			r.producers[i].permit.Release()
		}
	case "cancel":
		if i, ok := r.pick(t, errWaiting); ok {
			r.cancel(r.claims[i])
			r.producers[i].cancel()
		}
	case "wait":
		steps := rapid.IntRange(1, 6).Draw(t, "steps")
		for range steps {
			r.step()
		}
		pass(time.Duration(steps) * time.Second)
	case "reset":
		r.resetBoth(t, rapid.Ptr(rapid.Int64Range(-1, r.capacity+1), true).Draw(t, "available"))
	}
}

var actions = []string{
	"acquire", "wait", "release", "acquire", "wait", "release", "try", "cancel", "crowd", "reset", "release", "acquire",
}

func (r *run) pick(t *rapid.T, outcome error) (index int, ok bool) {
	var candidates []int
	for i, c := range r.claims {
		if c.outcome == outcome && !c.released {
			candidates = append(candidates, i)
		}
	}
	if len(candidates) == 0 {
		return 0, false
	}
	return rapid.SampledFrom(candidates).Draw(t, "call"), true
}

func (r *run) resetBoth(t *rapid.T, available *int64) {
	var opts []permitgate.ResetOption
	if available != nil {
		opts = append(opts, permitgate.WithAvailable(*available))
	}
	wantError(t, r.gate.Reset(opts...), r.reset(available))
}

func (r *run) compare(t *rapid.T) {
	synctest.Wait()
	// Before the snapshot, which would finish a taking back that was left undone.
	if lending := r.gate.lending.Load(); lending != (r.lent > 0) {
		t.Fatalf("lending is %v with %d units lent", lending, r.lent)
	}
	wantCounts(t, r.gate, r.counts())
	for i, c := range r.claims {
		wantError(t, r.producers[i].outcome(), c.outcome)
	}
	if len(r.queue) == 0 {
		wantNoTimer(t, r.gate)
	}
}

func (r *run) actAndCompare(t *rapid.T, most int) {
	for range most - rapid.IntRange(0, most).Draw(t, "fewer actions") {
		r.act(t)
		r.compare(t)
	}
}

func TestTheGateFollowsItsModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			r := newRun(t)
			defer r.gate.Close()
			r.actAndCompare(t, 80)

			r.gate.Close()
			r.closed = true
			r.failWaiters(permitgate.ErrClosed)
			r.compare(t)
			r.actAndCompare(t, 10)
		})
	})
}

func TestTheOldestWaiterIsServedWhileHoldersLeaveItRoomUnderTheCeiling(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			r := newRun(t)
			defer r.gate.Close()
			r.actAndCompare(t, 12)
			i := slices.IndexFunc(r.claims, func(c *claim) bool { return c.outcome == errWaiting })
			if i < 0 || r.held+r.claims[i].weight > r.ceiling {
				return
			}
			// Each refill adds at least one unit, and light callers keep coming.
			for range r.ceiling {
				produce(context.Background(), r.gate, 1)
				pass(time.Duration(r.interval) * time.Second)
			}
			r.producers[i].want(t, nil)
		})
	})
}
