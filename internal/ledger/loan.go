package ledger

import (
	"time"

	"github.com/permitgate/permitgate/internal/clock"
)

// A Loan makes a gate refill while callers wait (rule 24). The zero Loan is none.
// A gate that has one is never resized, and gets units back only by their permits.
type Loan struct {
	Interval time.Duration // of waiting, between refills
	Amount   int64         // the fixed part of a refill
	Most     int64         // units beyond the capacity; the two add up to an int64
}

// A lender keeps the time to the next refill. Only time during which somebody
// waits counts. If the interval started afresh with each wait instead, a caller that
// waits all the time, but never for long, would get no refill.
type lender struct {
	Loan
	running bool          // somebody waits
	due     time.Duration // while running; it may have passed if a refill could add nothing
}

func (l *Ledger[T]) nextRefill() time.Duration {
	if l.lender.running && (l.Withheld > 0 || l.Lent < l.lender.Most) {
		return l.lender.due
	}
	return clock.Never
}

// refill returns withheld units, and lends the rest if anybody waits for them.
func (l *Ledger[T]) refill() {
	units := saturatingAdd(l.lender.Amount, int64(l.Pending()+9)/10)
	l.Lent += min(max(0, units-l.Withheld), l.lender.Most-l.Lent)
	l.Withheld -= min(units, l.Withheld)
}

// settleLoan follows the queue's filling and emptying. Lent units exist only while
// somebody waits, which is why a newcomer never gets one.
func (l *Ledger[T]) settleLoan() {
	switch lender, waiting := &l.lender, l.Pending() > 0; {
	case lender.Interval == 0 || waiting == lender.running:
	case waiting:
		lender.running, lender.due = true, clock.After(l.now(), lender.Interval-l.sinceRefill)
		l.Lent = max(0, l.Held-l.Capacity) // what is left of the last loan passes to the waiters
	default:
		if late := l.now() - lender.due; late < 0 {
			l.sinceRefill = lender.Interval + late
		} else {
			l.refill() // waits that are shorter than a timer's delay must not miss every refill
			l.sinceRefill = late % lender.Interval
		}
		lender.running, l.Lent = false, 0
	}
}
