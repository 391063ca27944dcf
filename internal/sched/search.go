//go:build explore

package sched

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
)

// A Trial makes one run and judges it. In a synctest bubble, it calls within
// once, with a function that starts the run's threads and moves them.
type Trial func(within func(body func(*Run) error) error) error

// A Failure is a schedule under which a trial failed.
type Failure struct {
	Schedule string // for Replay
	steps    string
	err      error
}

func (f *Failure) Error() string {
	return fmt.Sprintf("%v\nunder the schedule %q:\n%s", f.err, f.Schedule, f.steps)
}

// A search makes runs, one at a time in the whole process.
type search struct {
	trial Trial
	runs  int
}

// takeOver gives the runs one processor, where handing over is quickest, and
// keeps the collector out of them, so that weak pointers and pools repeat too.
func takeOver() (restore func()) {
	processors, percent := runtime.GOMAXPROCS(1), debug.SetGCPercent(-1)
	return func() {
		runtime.GOMAXPROCS(processors)
		debug.SetGCPercent(percent)
	}
}

func (s *search) run(choose func(options []string, preempts bool) int) error {
	if s.runs++; s.runs%256 == 0 {
		runtime.GC()
	}
	r := &Run{choose: choose, trace: make([]traced, 0, 128)}
	err := s.trial(func(body func(*Run) error) error {
		running.Store(r)
		defer r.end()
		return body(r)
	})
	if err != nil {
		schedule, steps := r.describe()
		return &Failure{schedule, steps, err}
	}
	return nil
}

// A fork is a choice that a run made, among those that its budget allowed.
type fork struct{ taken, options int }

// Explore runs the trial under every schedule with at most that many
// preemptions, depth first, and stops at the first failure. A preemption is a
// switch away from a thread that could go on; all other choices are free.
func Explore(preemptions int, trial Trial) (schedules int, err error) {
	defer takeOver()()
	s := search{trial: trial}
	var path []fork
	for {
		depth, budget, repeated := 0, preemptions, true
		err := s.run(func(options []string, preempts bool) int {
			if len(options) == 1 || preempts && budget == 0 {
				return 0
			}
			if depth == len(path) {
				path = append(path, fork{0, len(options)})
			}
			f := path[depth]
			depth++
			if preempts && f.taken > 0 {
				budget--
			}
			repeated = repeated && f.options == len(options)
			return min(f.taken, len(options)-1)
		})
		if err != nil {
			return s.runs, err
		}
		if !repeated || depth != len(path) {
			return s.runs, errors.New("the same choices led to another run: an operation has no mark")
		}

		for len(path) > 0 && path[len(path)-1].taken+1 == path[len(path)-1].options {
			path = path[:len(path)-1]
		}
		if len(path) == 0 {
			return s.runs, nil
		}
		path[len(path)-1].taken++
	}
}

// Sample runs the trial under random schedules, with any number of preemptions.
func Sample(seed uint64, schedules int, trial Trial) (ran int, err error) {
	defer takeOver()()
	s, random := search{trial: trial}, rand.New(rand.NewPCG(seed, 0))
	for s.runs < schedules && err == nil {
		stride := 2 + random.IntN(12) // the mean number of steps between two preemptions
		err = s.run(func(options []string, preempts bool) int {
			if preempts && random.IntN(stride) > 0 {
				return 0
			}
			return random.IntN(len(options))
		})
	}
	return s.runs, err
}

// Replay runs the trial under one schedule, such as "A:3 B:5 A:1": who moves,
// and for how many steps.
func Replay(schedule string, trial Trial) error {
	var turns []string
	for turn := range strings.FieldsSeq(schedule) {
		who, count, _ := strings.Cut(turn, ":")
		steps, err := strconv.Atoi(count)
		if err != nil || steps < 1 || steps > maxSteps {
			return fmt.Errorf("%q is not a thread and a number of steps", turn)
		}
		turns = append(turns, slices.Repeat([]string{who}, steps)...)
	}

	defer takeOver()()
	step := 0
	var misfit error
	s := search{trial: trial}
	err := s.run(func(options []string, _ bool) int {
		i := -1
		if step < len(turns) {
			i = slices.Index(options, turns[step])
		}
		if step++; i < 0 && misfit == nil {
			misfit = fmt.Errorf("the schedule does not fit: step %d is for one of %v", step, options)
		}
		return max(0, i)
	})
	if misfit == nil && step < len(turns) {
		misfit = fmt.Errorf("the schedule does not fit: the run ends after %d steps", step)
	}
	return cmp.Or(misfit, err)
}
