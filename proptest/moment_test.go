package proptest

import (
	"cmp"
	"math/big"
	"slices"
	"time"

	"github.com/permitgate/permitgate/model"
	"github.com/permitgate/permitgate/proptest/internal/call"
)

// A moment is one call, with a tally of the outcomes up to it.
type moment struct {
	call.Op
	config        call.Config
	out           model.Outcome
	before, after model.Snapshot
	backlog       [2]int64
	now           time.Duration

	admitted   []call.Op          // by this call
	admissions []admission        // the same, in more detail
	permits    map[model.ID]int64 // not released before this call

	queueBefore, queue []call.Op // IDs rise with arrival
	joined             map[model.ID]joining
	leftInRound        map[model.ID]int64
	passed             map[model.ID]int // how often by a later arrival
	passedAsFirst      int              // meaningless while the newest go first
	stood              int64            // units admitted since the queue was last empty
}

type admission struct {
	call.Op
	others []call.Op // left waiting
	rounds int64
}

type joining struct {
	place int
	at    time.Duration
	round int64
}

func newMoment(c call.Config) *moment {
	return &moment{
		config: c, permits: map[model.ID]int64{},
		joined: map[model.ID]joining{}, leftInRound: map[model.ID]int64{}, passed: map[model.ID]int{},
	}
}

func (m *moment) next(op call.Op, rules machine) {
	if m.Verb == call.Release {
		delete(m.permits, m.ID)
	}
	for _, a := range m.admitted {
		m.permits[a.ID] = a.N
	}
	m.Op, m.admitted, m.admissions, m.queueBefore, m.before = op, nil, nil, m.queue, rules.snapshot()
	m.out = rules.apply(op)
	m.after = rules.snapshot()
	m.backlog[0], m.backlog[1] = rules.backlog()

	switch {
	case op.Verb == call.Sleep:
		m.now += op.Duration()
	case op.Opens() && op.Verb != call.Drain && m.out.Result == model.OK:
		m.admit(op)
	case op.Verb == call.Acquire && m.out.Result == model.Waiting:
		m.requeue(append(slices.Clip(m.queue), op))
		m.joined[op.ID] = joining{len(m.queue), m.now, m.rounds()}
	}
	for _, woken := range m.out.Woken {
		i := slices.IndexFunc(m.queue, func(w call.Op) bool { return w.ID == woken.ID })
		if i < 0 {
			continue // a drain
		}
		if woken.Result == model.OK {
			m.admit(m.queue[i])
		}
		m.leftInRound[woken.ID] = m.rounds()
		m.requeue(slices.Concat(m.queue[:i], m.queue[i+1:]))
	}
}

func (m *moment) admit(op call.Op) {
	m.admitted = append(m.admitted, op)
	if len(m.queue) == 0 {
		return
	}
	others := slices.DeleteFunc(slices.Clone(m.queue), func(w call.Op) bool { return w.ID == op.ID })
	m.admissions = append(m.admissions, admission{op, others, m.rounds()})
	m.stood += op.N
	if first := slices.MaxFunc(m.queue, byPriority); op.ID != first.ID && op.Priority <= first.Priority {
		m.passedAsFirst++
	}
	for _, w := range others {
		if w.ID < op.ID {
			m.passed[w.ID]++
		}
	}
}

func (m *moment) requeue(queue []call.Op) {
	switch {
	case len(queue) == 0:
		m.passedAsFirst, m.stood = 0, 0
	case len(m.queue) > 0 && slices.MaxFunc(queue, byPriority) != slices.MaxFunc(m.queue, byPriority):
		m.passedAsFirst = 0
	}
	m.queue = queue
}

// rounds is right only for a gate that is never resized.
func (m *moment) rounds() int64 { return m.stood / m.config.Capacity }

func (m *moment) waits(such func(w call.Op) bool) bool { return slices.ContainsFunc(m.queue, such) }

// overtakes reports whether this call admitted some a while such a w waited.
func (m *moment) overtakes(such func(a, w call.Op) bool) bool {
	return slices.ContainsFunc(m.admissions, func(a admission) bool {
		return slices.ContainsFunc(a.others, func(w call.Op) bool { return such(a.Op, w) })
	})
}

func (m *moment) woken(why model.Result) (ids []model.ID) {
	for _, w := range m.out.Woken {
		if w.Result == why {
			ids = append(ids, w.ID)
		}
	}
	return ids
}

func held(s model.Snapshot) int64 { return s.Active - s.Withheld }

func byPriority(a, b call.Op) int { return cmp.Compare(a.Priority, b.Priority) }

func units(ops []call.Op) *big.Int {
	sum := new(big.Int)
	for _, op := range ops {
		sum.Add(sum, big.NewInt(op.N))
	}
	return sum
}

func all[T any](s []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(s, func(e T) bool { return !holds(e) })
}
