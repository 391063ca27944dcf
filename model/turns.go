package model

import "slices"

// A turn is the tag of a key that waits at one priority (rule 26).
type turn struct {
	key      string
	priority int8
	tag      float64
}

func (c claim) owns(t turn) bool { return t.key == c.key && t.priority == c.priority }

// turnsAhead counts the keys that go before c's.
func (g Gate) turnsAhead(c claim) (ahead int) {
	own := slices.IndexFunc(g.turns, c.owns)
	for i, t := range g.turns {
		if t.priority == c.priority && (t.tag < g.turns[own].tag || t.tag == g.turns[own].tag && i < own) {
			ahead++
		}
	}
	return ahead
}

// highestServed is the highest tag of that priority that was served since the queue was last empty.
func (g Gate) highestServed(priority int8) (tag float64) {
	for _, t := range g.servedTurns {
		if t.priority == priority {
			tag = max(tag, t.tag)
		}
	}
	return tag
}

// crowdsOthersOut reports whether c's key has as many waiters as the queue has places left.
func (g Gate) crowdsOthersOut(c claim) bool {
	own := 0
	for _, w := range g.waiters {
		if w.key == c.key {
			own++
		}
	}
	return g.fairShare && own > 0 && own >= g.queueCapacity-len(g.waiters) && c.key != "" && c.priority <= 0
}

// giveTag is for a waiter that joins.
func (g Gate) giveTag(c claim) Gate {
	if g.fairShare && !slices.ContainsFunc(g.turns, c.owns) {
		g.turns = append(slices.Clip(g.turns), turn{c.key, c.priority, g.highestServed(c.priority) + c.cost})
	}
	return g
}

// settleTag is for a waiter that has just left the queue.
func (g Gate) settleTag(c claim, granted bool) Gate {
	i := slices.IndexFunc(g.turns, c.owns)
	if i < 0 {
		return g
	}
	t := g.turns[i]
	if granted {
		g.servedTurns = append(slices.Clip(g.servedTurns), t)
		t.tag += c.cost
	}
	switch {
	case len(g.waiters) == 0:
		g.turns, g.servedTurns = nil, nil
	case !slices.ContainsFunc(g.waiters, func(w claim) bool { return w.owns(t) }):
		g.turns = without(g.turns, i)
	case t != g.turns[i]:
		g.turns = append(slices.Clip(without(g.turns, i)), t)
	}
	return g
}

// followTurns gives the first place to whoever is foremost now, if keys take turns.
func (g Gate) followTurns() Gate {
	if !g.fairShare {
		return g
	}
	if anew := g.chooseFirst(); anew.first != g.first {
		return anew
	}
	return g
}
