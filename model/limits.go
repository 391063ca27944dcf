package model

// Reset fails every waiter (rule 10).
func (g Gate) Reset() (Gate, Outcome) {
	if g.closed {
		return g, Outcome{Result: Closed}
	}
	return g.dismiss(Reset, everyone)
}

// ResetAvailable is a reset that leaves up to that many units available, and
// withholds the rest (rule 10).
func (g Gate) ResetAvailable(units int64) (Gate, Outcome) {
	switch {
	case units < 0:
		return g, Outcome{Result: InvalidConfig}
	case g.closed:
		return g, Outcome{Result: Closed}
	}
	g.withheld = g.room() - min(units, g.room())
	return g.Reset()
}

// Resize changes the capacity, and revokes nothing (rules 11 and 19).
func (g Gate) Resize(capacity int64) (Gate, Outcome) {
	return g.SetLimits(Limits{Capacity: capacity, Refusing: g.refusing, Strict: g.strict})
}

// Limits stands for permitgate.Limits. More fields may be added.
type Limits struct {
	Capacity, MaxWeight int64
	Refusing, Strict    bool
}

// SetLimits is a resize that changes the other limits too (rule 22).
func (g Gate) SetLimits(l Limits) (Gate, Outcome) {
	capacity, maxWeight := l.Capacity, l.MaxWeight
	switch {
	case capacity < 0 || maxWeight < 0:
		return g, Outcome{Result: InvalidConfig}
	case g.closed:
		return g, Outcome{Result: Closed}
	case maxWeight > 0:
		g.maxWeight = min(maxWeight, g.greatestMaxWeight)
	}
	before := g
	g.capacity, g.refusing, g.strict = capacity, l.Refusing, l.Strict && g.gathers
	g.withheld = min(g.withheld, g.room())

	outweighs := func(w claim) bool { return w.weight > capacity }
	g, woken := g.fail(TooHeavy, func(w claim) bool { return g.maxWeight > 0 && w.weight > g.maxWeight }, nil)
	switch {
	case g.refusing:
		g, woken = g.fail(Refused, outweighs, woken)
	case g.maxWeight > 0:
	case capacity == 0:
		g, woken = g.fail(Unavailable, everyone, woken)
	default:
		g, woken = g.fail(TooHeavy, outweighs, woken)
	}
	if g.gathering.holdsBack() && !g.couldHold(g.gathering.target) {
		g.gathering = g.gathering.closed()
	}
	if foremost, _ := g.foremost(g.couldHold); !g.couldHold(g.first) || !before.couldHold(foremost) {
		g = g.chooseFirst()
	}
	return g.serve(woken)
}

// ResizeQueue changes the bound on waiters, and puts nobody out (rule 19).
func (g Gate) ResizeQueue(waiters int) (Gate, Outcome) {
	switch {
	case waiters < 0:
		return g, Outcome{Result: InvalidConfig}
	case g.closed:
		return g, Outcome{Result: Closed}
	}
	g.queueCapacity = waiters
	return g, Outcome{}
}

// Close fails the waiters, and every later acquire (rule 12).
func (g Gate) Close() (Gate, Outcome) {
	g.closed = true
	return g.dismiss(Closed, everyone)
}
