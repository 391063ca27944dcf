//go:build explore

package permitgate_test

import (
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/permitgate/permitgate/internal/sched"
)

// Releases meet over the last slot too seldom for a stress test to be sure of it.
func TestCapRule2ReleaseStopsAtZeroUnderEverySchedule(t *testing.T) {
	_, err := sched.Explore(3, func(within func(func(*sched.Run) error) error) (err error) {
		synctest.Test(t, func(t *testing.T) {
			c := newCap(t, 2)
			must(t, c.Admit())
			must(t, c.Admit())
			err = within(func(run *sched.Run) error {
				for _, name := range []string{"A", "B", "C"} {
					run.Go(name, c.Release)
				}
				return run.Interleave()
			})
			if n := c.Snapshot(); err == nil && n != 0 {
				err = fmt.Errorf("%d outstanding after three releases of two slots", n)
			}
		})
		return err
	})
	must(t, err)
}
