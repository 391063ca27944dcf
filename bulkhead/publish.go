package bulkhead

import "github.com/permitgate/permitgate/internal/sched"

// pause stops callers from deciding alone until the end of the turn, or of the
// drains. It visits each partition after the last of them has left it, and
// returns the desks.
//
// Change the limits first. A partition that the turn hands back is read with the
// published ones, and would show its new holders under its old capacity.
func (a *actor) pause(visit func(*partition)) (desks []*desk) {
	a.publishLimits(true)
	a.bulkhead.table.each(func(p *partition) {
		if visit != nil {
			visit(p)
		}
		if p.desk != nil {
			desks = append(desks, p.desk)
		}
	})
	return desks
}

func (a *actor) publishLimits(paused bool) {
	l := a.limits
	if l.paused = paused; l != *a.bulkhead.limits.Load() {
		sched.Step("publish limits")
		a.bulkhead.limits.Store(new(l))
	}
}

// publish shows callers the turn's work, and hands back what needs no actor.
func (a *actor) publish() {
	b := a.bulkhead
	sched.Step("begin to publish")
	b.behind.Add(1)
	for _, d := range a.touched {
		a.publishDesk(d)
	}
	a.touched = emptied(a.touched)
	if b.total != nil {
		a.total.Trim()
		a.totalOpen = b.total.publish(a.total.Tally())
	}
	if a.desks == 0 {
		for _, c := range a.drains {
			a.decide(c, nil)
		}
		a.drains = nil
	}
	a.publishLimits(len(a.drains) > 0)
	sched.Step("end publishing")
	b.behind.Add(-1 - a.releases)
	a.releases = 0
}

func (a *actor) publishDesk(d *desk) {
	d.Trim()
	p, keep := d.partition, d.hasWaiters() || len(a.drains) > 0 && d.Held > 0
	p.mu.Lock()
	defer p.unlock()
	p.held, p.messages = d.Held, p.messages-d.messages
	d.published, d.messages, d.touched = d.Tally(), 0, false
	if !keep {
		p.desk, d.partition = nil, nil
		a.desks--
		a.spareDesks.Put(d)
	}
}

// reply follows publish, or a caller could go on to see the state before its own call.
func (a *actor) reply() {
	for _, c := range a.decided {
		c.wake()
	}
	a.decided = emptied(a.decided)
}

// emptied returns a buffer for reuse, unless a crowd has made it large.
func emptied[T any](buffer []T) []T {
	if cap(buffer) > 2*inboxSize {
		return nil
	}
	clear(buffer)
	return buffer[:0]
}
