package etcdgate

import (
	"context"
	"errors"
	"time"

	"github.com/permitgate/permitgate"
)

// regulator is how the member hears of its gate's callers.
func (m *Member) regulator() permitgate.Regulator {
	return permitgate.Regulator{Admit: m.admit, Refuse: m.refuse, Finish: m.finish}
}

// admit binds a caller that has its units to the tenure that they belong to.
//
// The process may have been paused past the deadline, with the gate still open. If for
// so long that the member has since rejoined, the units are from the old share, and
// good only if they also fit the new one. A caller whose grant merely raced a shrink
// goes ahead, since the member never gives up units that are held.
func (m *Member) admit(ctx context.Context, r permitgate.Request, _ time.Duration) (permitgate.Admission, error) {
	t, now := m.terms.Load(), m.now()
	if now >= t.deadline || t.inherited && m.gate.Available() < 0 {
		m.await(func() {}) // shuts the gate first, or the units would go to the next waiter
		return permitgate.Admission{Again: true}, nil
	}
	m.meter.admit(r.Weight)
	return permitgate.Admission{Context: &call{Context: ctx, member: m, tenure: t.tenure}, Token: int64(now)}, nil
}

func (m *Member) refuse(ctx context.Context, r permitgate.Request, wait time.Duration, err error) {
	if gaveUp := wait > 0 && ctx.Err() != nil; gaveUp || errors.Is(err, permitgate.ErrOverloaded) {
		m.meter.refuse(r.Weight)
	}
}

func (m *Member) finish(_ permitgate.Request, a permitgate.Admission, _ error) {
	a.Context.(*call).end()
	m.meter.finish(time.Duration(a.Token))
}
