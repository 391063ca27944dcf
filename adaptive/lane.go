package adaptive

import (
	"context"
	"errors"
	"math"
	"runtime"
	"time"

	"go.uber.org/atomic"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/adaptive/internal/control"
	"github.com/permitgate/permitgate/internal/setting"
)

const unlimited = math.MaxInt64

// Work that only computes never has more calls in flight than there are processors.
// Its queue is in Go's scheduler, ahead of the limiter, which would see no load.
// Yielding once lets those goroutines come in and be counted.
const worthAYield = 200 * time.Microsecond

// A lane is the gate of one [control.Group]. It is that gate's regulator, which tells
// the controller of each call, and its usher (wait.go).
type lane struct {
	limiter *Limiter
	gate    *permitgate.Gate
	group   *control.Group // only the steward may follow this
	total   *total         // nil if the limiter had none when the lane was made
	claims  claims

	// What the group has decided. The steward writes these.
	limit   atomic.Int64
	reason  atomic.Uint32
	state   atomic.Uint32
	sheds   atomic.Bool
	stale   atomic.Bool // its oldest waiters are running out of time
	binds   atomic.Bool // the limit will not give way to waiters
	retired atomic.Bool // the group is no more

	limits permitgate.Limits // the gate's; only for the steward
}

func newLane(l *Limiter, g *control.Group) *lane {
	n := &lane{limiter: l, group: g, total: l.total.Load()}
	n.limits = permitgate.Limits{Capacity: max(g.Capacity(), 1), MaxWeight: unlimited}
	n.gate = newGate(l.queueSettings(n), n.limits.Capacity, permitgate.WithRegulator(permitgate.Regulator{Admit: n.admit, Finish: n.finish}))
	n.follow()
	return n
}

func newGate(settings setting.Gate, capacity int64, opts ...permitgate.Option) *permitgate.Gate {
	settings.Capacity = capacity
	gate, err := permitgate.New(capacity, append(opts, setting.Whole[permitgate.Option](settings))...)
	if err != nil {
		panic("adaptive: settings that were valid are refused: " + err.Error())
	}
	return gate
}

// follow brings the lane up to date with its group. It writes only what has changed, since
// callers on other processors read these fields.
func (n *lane) follow() {
	g, most := n.group, n.limiter.most.Load()
	setLimits(n.gate, &n.limits, permitgate.Limits{Capacity: min(g.Capacity(), most), MaxWeight: most})
	update(&n.limit, g.Limit())
	update(&n.reason, uint32(g.Reason()))
	update(&n.state, uint32(g.State()))
	update(&n.sheds, g.Sheds())
	update(&n.stale, g.HasStaleWaiters())
	update(&n.binds, g.Binds())
}

// setLimits spares the gate's actor a message if nothing has changed.
func setLimits(gate *permitgate.Gate, last *permitgate.Limits, next permitgate.Limits) {
	if *last != next {
		*last = next
		_ = gate.SetLimits(next) // fails only when closed
	}
}

// update stores only a new value, since a write costs every processor that reads it.
func update[T comparable](shared interface {
	Load() T
	Store(T)
}, value T) {
	if shared.Load() != value {
		shared.Store(value)
	}
}

// gone reports whether the lane will never hold a call again.
func (n *lane) gone() bool { return n.retired.Load() && n.gate.Active() == 0 }

func (n *lane) admit(ctx context.Context, r permitgate.Request, wait time.Duration) (permitgate.Admission, error) {
	route := n.limiter.routes.find(routeName(ctx, r.Route))
	e := control.Event{Kind: control.Admitted, At: n.limiter.steward.now(), Route: route.state, Gate: n.group, Weight: r.Weight, Wait: wait}
	if n.limiter.timeoutsCount.Load() {
		e.Left = timeLeft(ctx)
	}
	id := n.limiter.steward.record(&e)
	if route.typical.Load() >= worthAYield {
		runtime.Gosched()
	}
	return permitgate.Admission{Token: id}, nil
}

func (n *lane) finish(_ permitgate.Request, a permitgate.Admission, result error) {
	e := control.Event{Kind: control.Unrelated, At: n.limiter.steward.now(), ID: a.Token}
	defer n.limiter.steward.record(&e) // the user's test may panic
	switch {
	case result == nil:
		e.Kind = control.Succeeded
	case errors.Is(result, permitgate.ErrNoResult):
	case n.limiter.config.isOverload(result):
		if e.Kind = control.Failed; errors.Is(result, context.DeadlineExceeded) {
			e.Kind = control.TimedOut
			update(&n.limiter.timeoutsCount, true)
		}
	case errors.Is(result, context.Canceled):
		e.Kind = control.Cancelled
	}
}
