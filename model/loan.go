package model

import "time"

// A Loan makes a gate refill while callers wait (rule 24). The zero Loan is none. Do
// not resize a gate that has one.
type Loan struct {
	Interval time.Duration // of waiting, between refills
	Amount   int64         // the fixed part of a refill
	Most     int64         // units beyond the capacity; the two must add up to an int64
}

// refillOnTime returns withheld units first. It lends the rest, if somebody waits.
func (g Gate) refillOnTime() Gate {
	units := uint64(g.loan.Amount) + uint64(len(g.waiters)+9)/10
	returned := min(units, uint64(g.withheld))
	g.withheld -= int64(returned)
	if len(g.waiters) > 0 {
		g.lent += int64(min(units-returned, uint64(g.loan.Most-g.lent)))
	}
	g.waited = 0
	return g
}
