//go:build explore

package backpressure

import (
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/permitgate/permitgate/internal/sched"
)

// A producer on its way into the queue can be given lent units just as they are
// taken back. Its own settle would mend the books, so callers see this only if a
// release and a try fall in that gap too, which is beyond the scenarios' reach.
func TestALoanTakenBackAsAProducerGetsItStaysOnTheBooksUnderEverySchedule(t *testing.T) {
	seen := map[int64]bool{}
	_, err := sched.Explore(1, func(within func(func(*sched.Run) error) error) (err error) {
		synctest.Test(t, func(t *testing.T) {
			g := newGate(t, WithCapacity(4))
			err = within(func(run *sched.Run) error {
				run.Go("scene", func() {
					_, _ = g.TryAcquireN(4)
					g.lend(4, 2) // as if for a waiter that has just left
				})
				if err := run.Settle(); err != nil {
					return err
				}
				run.Go("settler", func() { g.Snapshot() })
				run.Go("producer", func() { _, _ = g.inner.TryAcquireN(2) })
				return run.Interleave()
			})
			s, lending := g.inner.Snapshot(), g.lending.Load()
			seen[s.Active] = true
			if err == nil && (s.Capacity != s.Active || lending != (s.Active > 4)) {
				err = fmt.Errorf("lending is %v with %+v", lending, s)
			}
		})
		return err
	})
	wantError(t, err, nil)
	if !seen[4] || !seen[6] {
		t.Errorf("the race has two winners, but the units held were only %v", seen)
	}
}
