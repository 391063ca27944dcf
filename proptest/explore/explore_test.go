//go:build explore

package explore

import (
	"errors"
	"flag"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/permitgate/permitgate/internal/sched"
	"github.com/permitgate/permitgate/model"
)

var (
	preemptions     = flag.Int("preemptions", 1, "explore every schedule with at most this many")
	small           = flag.Int("small", 100, "allow one more preemption in a scenario that had at most this many schedules")
	samples         = flag.Int("samples", 100, "random schedules for each scenario, with any number of preemptions")
	randomScenarios = flag.Int("scenarios", 500, "random scenarios, each under 20 random schedules")
	seed            = flag.Uint64("seed", 1, "of the random schedules and scenarios")
	schedule        = flag.String("schedule", "", "replay this schedule of the scenario that -run selects")
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/permitgate/permitgate/proptest/explore.leak"))
}

func TestTheGateIsLinearizableUnderEverySchedule(t *testing.T) {
	var ran, explored, sampled int
	for _, s := range scenarios() {
		s.seen = &sightings{outcomes: map[model.Wake]bool{}}
		s.run(t, func(t *testing.T, trial sched.Trial) error {
			// Each preemption multiplies the schedules, so only a small scenario can afford another.
			depth := *preemptions
			all, err := sched.Explore(depth, trial)
			if err == nil && all <= *small {
				depth++
				all, err = sched.Explore(depth, trial)
			}
			if err != nil {
				return err
			}
			if missed := s.missed(); len(missed) > 0 {
				t.Errorf("no schedule shows %q", missed)
			}
			t.Logf("%s: %d schedules, preemptions up to %d", s.name, all, depth)
			some, err := sched.Sample(*seed, *samples, trial)
			ran, explored, sampled = ran+1, explored+all, sampled+some
			return err
		})
	}
	t.Logf("counted %d schedules of %d scenarios, and %d random ones", explored, ran, sampled)
}

func TestTheGateIsLinearizableInRandomScenarios(t *testing.T) {
	var ran, sampled int
	for i := 0; i < *randomScenarios && !t.Failed(); i++ {
		randomScenario(*seed, i).run(t, func(_ *testing.T, trial sched.Trial) error {
			some, err := sched.Sample(*seed+uint64(i), 20, trial)
			ran, sampled = ran+1, sampled+some
			return err
		})
		if (i+1)%5000 == 0 {
			t.Logf("%d of %d random scenarios", i+1, *randomScenarios)
		}
	}
	t.Logf("counted %d random schedules of %d random scenarios", sampled, ran)
}

// run searches the scenario's schedules on the real gate, or replays the one on
// the command line.
func (s scenario) run(t *testing.T, search func(*testing.T, sched.Trial) error) {
	t.Run(s.name, func(t *testing.T) {
		var err error
		if trial := s.trial(t, realGate); *schedule != "" {
			err = sched.Replay(*schedule, trial)
		} else {
			err = search(t, trial)
		}
		if failure, ok := errors.AsType[*sched.Failure](err); ok {
			t.Fatalf("%v\nreplay: go test -tags explore ./proptest/explore -run '^%s$' -seed %d -scenarios %d -schedule '%s'",
				err, strings.ReplaceAll(t.Name(), "/", "$/^"), *seed, *randomScenarios, failure.Schedule)
		} else if err != nil {
			t.Fatal(err)
		}
	})
}
