package protocol

import (
	"slices"
	"time"
)

// Calls returns the calls to make now. held must have been read after the share
// from the last Decide took effect.
func (m *Machine) Calls(now time.Duration, held int64) []Call {
	l := &m.lease
	if m.drained = m.leaving && held == 0; m.drained && l.id == 0 {
		m.left = true
		return nil
	}
	// Renewals of a lease in doubt might be arriving, with only their replies lost.
	// They would keep a share that the member does not dare to use.
	if held == 0 && l.id != 0 && !l.ending && (m.leaving || !l.trusted(now)) {
		l.ending, l.asked = true, never
	}

	calls := m.feed.calls(now, l.ttl, &m.view)
	aboutLease := func(c Call) {
		c.Lease, c.Stopwatch, c.TTL, c.Timeout = l.id, l.stopwatch, l.ttl, l.timeout(c.Kind)
		calls = append(calls, c)
	}
	if kind, due := l.due(now); due {
		l.asked, l.busy = now, l.busy || kind == Grant
		aboutLease(Call{Kind: kind})
	}
	if l.trusted(now) && !l.busy {
		if c, ok := m.write(now, held); ok {
			l.busy = true
			aboutLease(c)
		}
	}
	if m.view.Err() == nil { // a newer format may have other rules for its keys
		if c, ok := m.sweeper.call(now, l.ttl, &m.view, m.orphans, m.joined); ok {
			calls = append(calls, c)
		}
	}
	for i := range calls {
		c := &calls[i]
		if c.sent, c.stamp = now, m.Stamp(); c.Kind == Read || c.Kind == Write {
			c.known = slices.Clone(m.view.records)
		}
	}
	return calls
}

// write returns the write that the intent calls for, if the budget allows it.
func (m *Machine) write(now time.Duration, held int64) (Call, bool) {
	in, own := m.intent, m.view.records.get(m.lease.id)
	record := Record{Member: in.record, Asked: m.number.asked}
	record.Share = max(in.Next, held)
	limit, limitGuard, changesLimit := m.limitToStore()
	repair := !m.joined || m.unsure || own.err != nil || own.lease != m.lease.id || changesLimit
	grows, shrinks := in.Next > m.verified, record.Share < own.value.Share

	u := spare
	switch waitedFor := grows && in.short || shrinks && in.othersShort; {
	case repair, in.news, waitedFor && record.Share == in.Target:
		u = awaited
	case waitedFor:
		u = step
	case !grows && record.Share == own.value.Share:
		m.pace.onPlan = now
		return Call{}, false
	}
	if !repair && !in.news && m.pace.settling(now, in.members) || !m.pace.allows(now, u) {
		return Call{}, false
	}
	m.pace.spend(now)
	m.verified, m.unsure = min(m.verified, record.Share), true
	return Call{Kind: Write, Guard: own.revision, Record: record, Limit: limit, LimitGuard: limitGuard}, true
}
