package adaptive

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/clock"
	"github.com/permitgate/permitgate/internal/refusal"
)

func TestAMaxWaitGoesOnWhenItsWaiterIsMovedToAnotherLane(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const maxWait = 300 * time.Millisecond
		var heard error
		l, _ := New(WithMaxLimit(1), WithMaxWait(maxWait), WithObserver(permitgate.Observer{OnRefuse: func(e permitgate.RefuseEvent) { heard = e.Err }}))
		defer l.Close()
		holder, _ := l.Enter(t.Context(), permitgate.Request{})
		defer holder.Finish(nil)
		// The waiter is sent away as from a lane that has closed, and finds the same one.
		time.AfterFunc(maxWait/2, func() {
			gate := l.route("").gate()
			_ = gate.SetLimits(permitgate.Limits{Refusal: refusal.ErrMoved})
			_ = gate.SetLimits(permitgate.Limits{Capacity: 1})
		})
		began := time.Now()
		_, err := (*watched)(l).Enter(t.Context(), permitgate.Request{})
		if waited := time.Since(began); waited != maxWait || !errors.Is(err, permitgate.ErrWaitTimeout) || heard != err {
			t.Errorf("after %v the caller got %v, and the observer %v", waited, err, heard)
		}
	})
}

func TestAMovedWaiterWhoseMaxWaitAndDeadlineBothPassIsNotToldThatItCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const maxWait = 300 * time.Millisecond
		// The observer holds the refused caller up until its deadline has passed too.
		l, _ := New(WithMaxLimit(1), WithMaxWait(maxWait), WithObserver(permitgate.Observer{OnRefuse: func(permitgate.RefuseEvent) { time.Sleep(maxWait) }}))
		defer l.Close()
		r := permitgate.Request{Route: "search"}
		holder, _ := l.Enter(t.Context(), r)
		defer holder.Finish(nil)
		ctx, cancel := context.WithTimeout(t.Context(), maxWait)
		defer cancel()
		if _, err := l.enterAgain(ctx, r, clock.Now()+maxWait/2); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, want the context's own error", err)
		}
	})
}
