package etcdgate

import (
	"context"
	"errors"

	"github.com/permitgate/permitgate"
)

// Do is [Member.DoN] with a weight of 1.
func (m *Member) Do(ctx context.Context, fn func(context.Context) error) error {
	return m.DoN(ctx, 1, fn)
}

// DoN runs fn while it holds weight units, and returns its error. It releases
// them when fn returns, panics or exits its goroutine. If [Member.Enter] would
// fail, DoN returns that error without running fn.
//
// fn must heed the context that it is given, which ends if the member is cut off.
func (m *Member) DoN(ctx context.Context, weight int64, fn func(context.Context) error) error {
	if weight < 1 {
		return m.gate.DoN(ctx, weight, fn) // for its error; in a Request, 0 would mean 1
	}
	c := &call{Context: ctx, member: m, weight: weight}
	grant, err := c.enter(permitgate.Request{Weight: weight})
	if err != nil {
		return err
	}
	defer c.Finish(grant.Request, grant.Token, permitgate.ErrNoResult)
	return fn(c)
}

// Enter makes the member a [permitgate.Limiter]. A caller that its share has no
// room for waits for a bigger one, even at a share of 0 or while it is cut off.
//
// It fails as the gate does, with permitgate.ErrTooHeavy for a weight above the
// whole limit, and with [ErrUnreadable] while the stored data is.
//
// The grant's context ends at Finish, and with the cause [ErrCutOff] if the member
// is cut off before that.
func (m *Member) Enter(ctx context.Context, r permitgate.Request) (permitgate.Grant, error) {
	c := &call{Context: ctx, member: m, weight: max(r.Weight, 1)}
	grant, err := c.enter(r)
	if err != nil {
		return permitgate.Grant{}, err
	}
	grant.Context, grant.Owner = c, c
	return grant, nil
}

// Screen makes the member a [permitgate.Screener]. A request that it refuses for
// load counts as demand.
func (m *Member) Screen(r permitgate.Request) error {
	weight := max(r.Weight, 1)
	if err := m.refuse(context.Background(), r, m.terms.Load()); err != nil {
		return err
	}
	err := m.gate.Screen(r)
	if errors.Is(err, permitgate.ErrOverloaded) {
		m.meter.refuse(weight)
	}
	return err
}

// refuse turns the request away through the gate if the terms rule it out.
func (m *Member) refuse(ctx context.Context, r permitgate.Request, t *terms) error {
	err := t.refusal(r.Weight, permitgate.ErrTooHeavy)
	if err == nil || m.gate.Snapshot().Closed {
		return nil
	}
	_, err = m.gate.Enter(refused{ctx, err}, r)
	return err
}

// enter takes the call's units from the gate, and binds it to the tenure that
// they belong to.
func (c *call) enter(r permitgate.Request) (permitgate.Grant, error) {
	m := c.member
	for {
		before := m.terms.Load()
		if c.weight > before.limit || before.unreadable != nil {
			if err := m.refuse(c.Context, r, before); err != nil {
				return permitgate.Grant{}, err
			}
		}
		grant, err := m.gate.Enter((*petition)(c), r)
		waited := c.wait.Load() != nil
		if waited {
			m.untie(c.wait.Swap(nil))
		}
		if err != nil {
			if errors.Is(err, permitgate.ErrOverloaded) || waited && c.Context.Err() != nil {
				m.meter.refuse(c.weight)
			}
			return grant, err
		}

		// The process may have been paused past the deadline, with the gate still open.
		// If for so long that the member has since rejoined, the units are from the old
		// share, and good only if they also fit the new one.
		t, now := m.terms.Load(), m.now()
		if now < t.deadline && (t.tenure == before.tenure || m.gate.Available() >= 0) {
			c.tenure, c.admitted, c.owner = t.tenure, now, grant.Owner
			m.meter.admit(c.weight)
			return grant, nil
		}
		m.await(func() {}) // shuts the gate first, or the units would go to the next waiter
		grant.Finish(permitgate.ErrNoResult)
	}
}
