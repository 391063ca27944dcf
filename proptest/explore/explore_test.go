//go:build explore

package explore

import (
	"flag"
	"regexp"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/permitgate/permitgate/internal/sched"
)

var (
	preemptions = flag.Int("preemptions", 2, "explore every schedule with at most this many")
	ofThree     = flag.Int("preemptions3", 1, "the same for scenarios of three callers, which have the most schedules by far")
	samples     = flag.Int("samples", 200, "random schedules for each scenario, with any number of preemptions")
	seed        = flag.Uint64("seed", 1, "of the random schedules")
	schedule    = flag.String("schedule", "", "replay this schedule of the scenario that -run selects")
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/permitgate/permitgate/proptest/explore.leak"))
}

func TestTheGateIsLinearizableUnderEverySchedule(t *testing.T) {
	var ran, explored, sampled int
	for _, s := range scenarios() {
		t.Run(s.name, func(t *testing.T) {
			trial := s.trial(t, realGate)
			if *schedule != "" {
				if err := sched.Replay(*schedule, trial); err != nil {
					t.Fatal(err)
				}
				return
			}
			bound := *preemptions
			if len(s.callers) > 2 {
				bound = *ofThree
			}
			all, err := sched.Explore(bound, trial)
			check(t, err)
			some, err := sched.Sample(*seed, *samples, trial)
			check(t, err)
			t.Logf("%s: %d schedules with up to %d preemptions", s.name, all, bound)
			ran, explored, sampled = ran+1, explored+all, sampled+some
		})
	}
	t.Logf("counted %d schedules of %d scenarios, and %d random ones", explored, ran, sampled)
}

func check(t *testing.T, err error) {
	t.Helper()
	if failure, ok := err.(*sched.Failure); ok {
		pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
		t.Fatalf("%v\nreplay: go test -tags explore ./proptest/explore -run '%s' -schedule '%s'", err, pattern, failure.Schedule)
	}
	if err != nil {
		t.Fatal(err)
	}
}
