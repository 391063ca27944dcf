package model

import (
	"cmp"
	"slices"
)

// A stage is one key's partition, or the total.
type stage struct {
	key   string
	total bool
}

var totalStage = stage{total: true}

func keyStage(key string) stage { return stage{key: key} }

// passes is the ticket of a stage's first waiter, and the admissions that have
// gone ahead of it.
type passes struct{ first, count int }

func (s *State) limit(at stage) Limit {
	if at.total {
		return s.Total
	}
	l := s.Key
	l.Capacity = cmp.Or(s.terms[at.key].Capacity, l.Capacity)
	return l
}

func (s *State) active(at stage) (units int64) {
	for _, c := range s.Calls {
		if at.total && c.Outcome == Holding || !at.total && c.Key == at.key && c.live() && c.Outcome != AtKey {
			units += c.Weight
		}
	}
	return units
}

func (s *State) fits(at stage, weight int64) bool { return weight <= s.limit(at).Capacity-s.active(at) }

// queue lists a stage's waiters in the order of service. The first keeps its place
// until a joiner takes it, except that fair shares always choose anew.
func (s *State) queue(at stage) (waiters []*Call) {
	for i, c := range s.Calls {
		if at.total && c.Outcome == AtTotal || !at.total && c.Outcome == AtKey && c.Key == at.key {
			waiters = append(waiters, &s.Calls[i])
		}
	}
	slices.SortFunc(waiters, func(x, y *Call) int {
		claim, arrival := 0, cmp.Compare(x.ticket, y.ticket)
		switch first, target := s.passes[at].first, s.gatherings[at].target; {
		case x.ticket == target:
			claim = -1
		case y.ticket == target:
			claim = 1
		case s.FairShare && at.total:
			claim = cmp.Or(cmp.Compare(s.level(x.Key), s.level(y.Key)), cmp.Compare(s.turns[x.Key], s.turns[y.Key]))
		case x.ticket == first:
			claim = -1
		case y.ticket == first:
			claim = 1
		}
		if s.sheds(at) {
			arrival = cmp.Or(cmp.Compare(y.Age, x.Age), -arrival)
		}
		return cmp.Or(cmp.Compare(y.Priority, x.Priority), claim, arrival)
	})
	return waiters
}

// level is the units that a key's admitted calls hold, for its share.
func (s *State) level(key string) float64 {
	var held int64
	for _, c := range s.Calls {
		if c.Key == key && c.Outcome == Holding {
			held += c.Weight
		}
	}
	return float64(held) / float64(cmp.Or(s.terms[key].Share, 1))
}

// judge says what a stage would do with a newcomer: Holding, a wait, or a refusal.
func (s *State) judge(at stage, r Request) Outcome {
	l, queue := s.limit(at), s.queue(at)
	switch {
	case l.Capacity == 0:
		return Unavailable
	case r.Weight > l.Capacity:
		return TooHeavy
	case s.fits(at, r.Weight) && (len(queue) == 0 || r.Priority > queue[0].Priority || s.mayPass(at)):
		return Holding
	case r.Try:
		return Unavailable
	case len(queue) >= l.QueueCapacity && (len(queue) == 0 || r.Priority <= queue[len(queue)-1].Priority):
		return QueueFull
	case at.total:
		return AtTotal
	}
	return AtKey
}

func failed(o Outcome) bool { return o != Holding && o != AtKey && o != AtTotal }

// arrive does what judge says.
func (s *State) arrive(c *Call, at stage) {
	queue := s.queue(at)
	switch outcome := s.judge(at, c.Request); {
	case failed(outcome):
		s.fail(c, at, outcome)
	case outcome == Holding:
		if len(queue) > 0 && c.Priority <= queue[0].Priority {
			s.pass(at, c, queue[0], false)
		}
		s.grant(c, at)
	default:
		s.join(c, at)
		if len(queue) >= s.limit(at).QueueCapacity {
			s.fail(slices.MaxFunc(queue, func(x, y *Call) int {
				return cmp.Or(cmp.Compare(y.Priority, x.Priority), cmp.Compare(x.ticket, y.ticket))
			}), at, QueueFull)
		}
	}
}

func (s *State) join(c *Call, at stage) {
	queue := s.queue(at)
	if len(queue) == 0 {
		delete(s.rounds, at)
		delete(s.gatherings, at)
	} else if c.Priority > queue[0].Priority || c.Priority == queue[0].Priority && s.newestTakesFirstPlace(at, queue[0]) {
		delete(s.passes, at)
	}
	if at.total && !slices.ContainsFunc(queue, func(other *Call) bool { return other.Key == c.Key }) {
		s.turns[c.Key] = s.ticket()
	}
	if c.Outcome, c.joined, c.ticket, c.round = AtKey, s.now, s.ticket(), s.rounds[at].ended; at.total {
		c.Outcome = AtTotal
	}
}

func (s *State) grant(c *Call, at stage) {
	if g := s.gatherings[at]; g.target != 0 && g.target == c.ticket {
		s.gatherings[at] = g.succeeded(s.limit(at).Capacity)
	}
	if c.Outcome = moving; at.total || !s.HasTotal {
		c.Outcome, s.turns[c.Key] = Holding, s.ticket()
	}
	s.countRound(at, c.Weight)
}

// fail keeps the first of two reasons.
func (s *State) fail(c *Call, at stage, why Outcome) {
	if c.Outcome == "" || c.live() {
		c.Outcome, c.KeyLimit = why, !at.total && why != TooHeavy && why != Shrunk
	}
}

func (s *State) ticket() int {
	s.tickets++
	return s.tickets
}

// serve grants the first waiter or, within the bound, the foremost that fits.
func (s *State) serve(at stage) {
	for queue := s.queue(at); len(queue) > 0; queue = s.queue(at) {
		if s.passes[at].first != queue[0].ticket {
			s.passes[at] = passes{first: queue[0].ticket}
		}
		i := slices.IndexFunc(queue, func(c *Call) bool { return s.fits(at, c.Weight) })
		if i < 0 || i > 0 && !s.mayPass(at) {
			if len(queue) == 1 && s.starves(at, queue[0]) { // no standing queue
				s.rounds[at], queue[0].round = rounds{}, 0
			}
			return
		}
		if i > 0 {
			s.pass(at, queue[i], queue[0], true)
		}
		s.grant(queue[i], at)
	}
}

// settle serves both stages. Those whom their partitions let through come to the
// total as newcomers, oldest first.
func (s *State) settle() {
	for again := true; again; {
		s.serve(totalStage)
		for _, key := range s.Keys() {
			s.serve(keyStage(key))
		}
		again = false
		for i := range s.Calls {
			if c := &s.Calls[i]; c.Outcome == moving {
				s.arrive(c, totalStage)
				s.serve(totalStage)
				again = true
			}
		}
	}
}

func (s *State) mayPass(at stage) bool {
	return s.passes[at].count < s.limit(at).MaxBypass && s.gathering(at).target == 0
}

func (s *State) pass(at stage, c, first *Call, waited bool) {
	s.passes[at] = passes{s.passes[at].first, s.passes[at].count + 1}
	if s.Gathering {
		s.gatherings[at] = s.gathering(at).passed(c.Weight, waited, first.ticket, s.now)
	}
}
