package adaptive

import (
	"cmp"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/setting"
)

// NoMaxLimit is the greatest limit of a limiter that has none.
const NoMaxLimit = unlimited

// SetBounds changes what [WithMinLimit] and [WithMaxLimit] set, while the limiter runs. It
// cancels no work: if more units than most are in use, nobody is let in until enough have come
// back. Waiters that are heavier than most get [permitgate.ErrShrunk].
//
// It returns [permitgate.ErrInvalidConfig] or [permitgate.ErrClosed] without changing anything.
func (l *Limiter) SetBounds(least, most int64) error {
	err := cmp.Or(setting.AtLeast("the least limit", least, 1), setting.AtLeast("the greatest limit", most, least))
	if err != nil {
		return err
	}
	l.steward.do(func() {
		if l.steward.closed.Load() {
			err = permitgate.ErrClosed
			return
		}
		if l.most.Store(most); most < unlimited && l.total.Load() == nil {
			// The holders of today's lanes took nothing from the total, and must give nothing
			// back to it. So those lanes retire, and their waiters move to new ones.
			l.total.Store(newTotal(l))
			l.steward.controller.Regroup()
		}
		l.steward.controller.SetBounds(least, most)
	})
	return err
}

// Rehearse is for permitgate.DryRun, which calls it. While it is on, the limiter sets no limit
// below [WithMaxLimit], since it could not see what one does to the backend. It still learns
// what is usual for each route, and [Limiter.Routes] shows which are late or failing.
func (l *Limiter) Rehearse(on bool) {
	l.steward.do(func() { l.steward.controller.Rehearse(on) })
}
