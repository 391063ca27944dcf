package actor

import (
	"context"

	"github.com/permitgate/permitgate/internal/fair"
	"github.com/permitgate/permitgate/internal/sched"
	"github.com/permitgate/permitgate/internal/setting"
)

// Usher returns the gate's usher, or nil.
func (e *Engine) Usher() setting.Usher { return e.config.Usher }

// Sheds reports whether the gate was made with shedding.
func (e *Engine) Sheds() bool { return e.config.Shedding }

// AcquireInTurn is Acquire for a gate on which keys take turns (rule 26). The turn
// travels with the message, so that the waiters of other gates are no larger for it.
func (e *Engine) AcquireInTurn(ctx context.Context, weight int64, priority int8, turn fair.Turn) error {
	if err := e.Screen(weight, priority); err != nil {
		return err
	}
	m := e.mailbox()
	r := m.newWaiter(ctx, acquire, weight, priority, 0) // the age is in the turn
	post(m, m.calls, message{r, func(l *Ledger) {
		m.actor.turns.Expect(turn)
		if !e.config.Shedding { // or the gate decides for itself
			l.SetShedding(turn.Sheds)
		}
	}})

	queued, err := m.collect(r, r.Call.awaitReplyOrContext())
	sched.Step("check context")
	if ended := ctx.Err(); queued && ended != nil {
		if err == nil {
			e.Release(weight)
		}
		return ended
	}
	return err
}
