package protocol

import "time"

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

	var calls []Call
	if kind, due := l.due(now); due {
		l.asked, l.busy = now, l.busy || kind == Grant
		calls = append(calls, Call{Kind: kind, TTL: l.ttl})
	}
	if l.trusted(now) && !l.busy {
		if c, ok := m.write(now, held); ok {
			l.busy = true
			calls = append(calls, c)
		}
	}
	for i := range calls {
		c := &calls[i]
		c.Lease, c.Timeout, c.sent, c.seen = l.id, l.timeout(c.Kind), now, m.view.revision
	}
	return calls
}

// write returns the write that the intent calls for, if the budget allows it.
func (m *Machine) write(now time.Duration, held int64) (Call, bool) {
	in, own := m.intent, m.view.get(m.lease.key)
	record := in.record
	record.Share = max(in.Next, held)
	_, limitRevision := m.view.Limit()
	repair := !m.joined || m.unsure || own.err != nil || limitRevision == 0
	grows, shrinks := in.Next > m.verified, record.Share < own.member.Share

	u := spare
	switch waitedFor := grows && in.short || shrinks && in.othersShort; {
	case repair, in.news, waitedFor && record.Share == in.Target:
		u = awaited
	case waitedFor:
		u = step
	case !grows && record.Share == own.member.Share:
		m.pace.onPlan = now
		return Call{}, false
	}
	if !repair && !in.news && m.pace.settling(now, in.members) || !m.pace.allows(now, u) {
		return Call{}, false
	}
	m.pace.spend(now)
	m.verified, m.unsure = min(m.verified, record.Share), true
	return Call{Kind: Write, Guard: own.revision, Record: record, Limit: m.limit}, true
}
