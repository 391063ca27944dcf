package adaptive

import (
	"context"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/clock"
	"github.com/permitgate/permitgate/internal/refusal"
	"github.com/permitgate/permitgate/internal/setting"
)

// A total holds all lanes together to [WithMaxLimit]. A caller takes its units here
// after it has those of its lane, whose gate tells the observers and listeners.
type total struct {
	limiter *Limiter
	gate    *permitgate.Gate
	limits  permitgate.Limits // the gate's; only for the steward
}

func newTotal(l *Limiter) *total {
	t := &total{limiter: l}
	settings := l.queueSettings(t)
	settings.Watcher, settings.Tap = nil, nil
	settings.RunsAlone = false // an idle gate is no idle limiter, while units are held outside the total
	t.gate = newGate(settings, l.most.Load(), permitgate.WithRegulator(permitgate.Regulator{}))
	return t
}

// follow brings the gate up to date with the greatest limit.
func (t *total) follow() {
	most := t.limiter.most.Load()
	capacity := most
	if most < unlimited {
		capacity = max(most-t.limiter.activeOutsideTotal(), 0)
	}
	setLimits(t.gate, &t.limits, permitgate.Limits{Capacity: capacity, MaxWeight: most})
}

// take returns the caller's whole wait. If it fails, it gives the lane's units back.
func (t *total) take(ctx context.Context, c setting.Caller, waited time.Duration, lane setting.Queue) (wait time.Duration, err error) {
	if t.gate.Pending() == 0 {
		if _, err := t.gate.TryAcquireN(c.Weight); err == nil {
			return waited, nil
		}
	}
	err = permitgate.ErrNoResult // until Enter returns, since the user's shareOf may panic
	defer func() {
		if err != nil {
			lane.Release(c.Weight)
		}
	}()
	bounded := ctx
	if maxWait := t.limiter.MaxWait(); maxWait > 0 && waited > 0 {
		var cancel context.CancelFunc
		bounded, cancel = context.WithTimeout(ctx, maxWait-waited)
		defer cancel()
	}
	began := clock.Now()
	_, err = t.gate.Enter(bounded, permitgate.Request{Weight: c.Weight, Key: c.Key, Route: c.Route, Priority: permitgate.Priority(c.Priority)})
	if err != nil && err == bounded.Err() && ctx.Err() == nil {
		err = permitgate.ErrWaitTimeout
	}
	return waited + clock.Now() - began, err
}

// Acquire makes a total a [setting.Usher]. Its limit never gives way, so its queue sheds
// as that of any gate with a known capacity would.
func (t *total) Acquire(ctx context.Context, c setting.Caller, q setting.Queue) (time.Duration, error) {
	l := t.limiter
	c = inherit(ctx, c)
	if err := q.TryAcquireAt(c.Weight, c.Priority); err != refusal.ErrUnavailable {
		return 0, err
	}
	if !l.hasPlace(t.gate) {
		return 0, permitgate.ErrQueueFull
	}
	// Units from outside the total come back to it only when the steward runs. Without its
	// timer, this caller could wait at an idle limiter.
	l.steward.waiting.Inc()
	defer l.steward.waiting.Dec()
	l.steward.keepTicking()
	return 0, l.waitInTurn(ctx, c, q, l.turn(c, l.routes.find(routeName(ctx, c.Route)), t.gate, true))
}

func (t *total) Screen(setting.Caller) error { return nil }
func (t *total) Returned(int64)              {}
