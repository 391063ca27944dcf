//go:build explore

package twopc_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/permitgate/permitgate/internal/sched"
)

func TestOneCallerWinsASlotOrAnIDUnderEverySchedule(t *testing.T) {
	for capacity, ids := range map[int64][]string{1: {"a", "b", "c"}, 3: {"same", "same", "same"}} {
		_, err := sched.Explore(3, func(within func(func(*sched.Run) error) error) (err error) {
			synctest.Test(t, func(t *testing.T) {
				b := newBudget(t, capacity)
				var wins atomic.Int64
				err = within(func(run *sched.Run) error {
					for i, id := range ids {
						run.Go(string(rune('A'+i)), func() {
							if b.Admit(id) == nil {
								wins.Add(1)
							}
						})
					}
					return run.Interleave()
				})
				if err == nil && wins.Load() != 1 {
					err = fmt.Errorf("%d of %q were admitted at capacity %d", wins.Load(), ids, capacity)
				}
			})
			return err
		})
		if err != nil {
			t.Error(err)
		}
	}
}
