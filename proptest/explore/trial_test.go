//go:build explore

package explore

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate/internal/sched"
	"github.com/permitgate/permitgate/model"
	"github.com/permitgate/permitgate/proptest/internal/call"
	"github.com/permitgate/permitgate/proptest/internal/history"
)

// A scenario is written in the calls of a transcript, with semicolons between.
type scenario struct {
	name    string
	scene   string   // a configuration, then calls that each come to rest in turn
	callers []string // these race, as threads A, B and C, with those of the scene that still wait
	sequel  string   // calls that each come to rest after the race, to bring out a state that it has left

	// A scenario that misses its race would pass without a word, so it says what
	// some of its schedules must bring about.
	outcomes  []string // such as "#2 queue full", by the end of the race
	handOvers int      // grants that releasers make from the plan, in one schedule

	seen   *sightings   // if not nil, gains what the schedules bring about
	around func(func()) // if not nil, is called to run each race
}

type sightings struct {
	outcomes  map[model.Wake]bool
	handOvers int
}

func race(name, scene string, callers ...string) scenario {
	return scenario{name: name, scene: scene, callers: callers}
}

func (s scenario) then(sequel string) scenario {
	s.sequel = sequel
	return s
}

func (s scenario) showing(outcomes ...string) scenario {
	s.outcomes = outcomes
	return s
}

func (s scenario) handingOver(times int) scenario {
	s.handOvers = times
	return s
}

// missed lists what the scenario is about and none of its schedules has shown.
func (s scenario) missed() []string {
	missed := slices.Clone(s.outcomes)
	for seen := range s.seen.outcomes {
		missed = slices.DeleteFunc(missed, func(o string) bool { return o == fmt.Sprintf("#%d %v", seen.ID, seen.Result) })
	}
	if s.seen.handOvers < s.handOvers {
		missed = append(missed, fmt.Sprint(s.handOvers, " hand-overs from the plan"))
	}
	return missed
}

// A stage is a scenario, parsed.
type stage struct {
	config  call.Config
	scene   []call.Op
	callers [][]call.Op
	sequel  []call.Op
	all     []call.Op
}

func (s scenario) parse(t *testing.T) (st stage) {
	config, scene, _ := strings.Cut(s.scene, ";")
	var err error
	if st.config, err = call.ParseConfig(config); err != nil {
		t.Fatal(err)
	}
	parse := func(text string) (ops []call.Op) {
		for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ';' }) {
			op, err := call.Parse(part)
			if err != nil {
				t.Fatal(err)
			}
			ops = append(ops, op)
		}
		st.all = append(st.all, ops...)
		return ops
	}
	st.scene, st.sequel = parse(scene), parse(s.sequel)
	for _, text := range s.callers {
		st.callers = append(st.callers, parse(text))
	}
	return st
}

func realGate(c call.Config) call.Gate {
	g, err := c.New()
	if err != nil {
		panic(err)
	}
	return call.Adapt(g)
}

// trial passes a run if it is linearizable, and leaves no call and no goroutine
// blocked. Most schedules repeat a history, so verdicts are remembered.
func (s scenario) trial(t *testing.T, newGate func(call.Config) call.Gate) sched.Trial {
	st, passed := s.parse(t), map[string]bool{}
	return func(within func(func(*sched.Run) error) error) error {
		var rec *history.Recorder
		err := call.InBubble(t, func() error {
			rec = history.NewRecorder(st.config, newGate(st.config), st.all)
			err := within(func(run *sched.Run) error { return s.perform(st, &cast{run: run, rec: rec}) })
			if err == nil {
				err = clearStage(rec)
			}
			rec.Stop(err)
			return err
		})
		if err != nil {
			return fmt.Errorf("%w\n%v", err, rec)
		}
		if key := rec.Key(); !passed[key] {
			err = rec.Judge(time.Minute)
			passed[key] = err == nil
		}
		return err
	}
}

func (s scenario) perform(st stage, c *cast) error {
	if err := c.inTurn(st.scene); err != nil {
		return err
	}
	for i, ops := range st.callers {
		c.start(string(rune('A'+i)), ops...)
	}
	if err := s.interleave(c.run, c.rec); err != nil {
		return err
	}
	return c.inTurn(st.sequel)
}

// A cast starts the threads of one run.
type cast struct {
	run     *sched.Run
	rec     *history.Recorder
	clients int
}

func (c *cast) start(name string, ops ...call.Op) {
	c.clients++
	client := c.clients
	c.run.Go(name, func() {
		for _, op := range ops {
			if op.Verb == call.Sleep {
				c.run.Sleep(op.Duration())
				c.rec.NoteTime()
				continue
			}
			c.run.Begin(string(op.Verb))
			c.rec.Do(client, op)
		}
	})
}

// inTurn lets each call come to rest before the next.
func (c *cast) inTurn(ops []call.Op) error {
	for _, op := range ops {
		c.start("#"+strconv.Itoa(int(op.ID)), op)
		if err := c.run.Settle(); err != nil {
			return err
		}
		// Or the judge could have a waiter of the scene arrive after the callers.
		if _, err := c.rec.Rest(); err != nil {
			return err
		}
	}
	return nil
}

func (s scenario) interleave(run *sched.Run, rec *history.Recorder) (err error) {
	if s.around != nil {
		s.around(func() { err = run.Interleave() })
	} else {
		err = run.Interleave()
	}
	if s.seen != nil {
		s.seen.handOvers = max(s.seen.handOvers, run.Count("wake"))
		rec.Returned(func(id model.ID, result model.Result) { s.seen.outcomes[model.Wake{ID: id, Result: result}] = true })
	}
	return err
}

// clearStage lets the holders go, and then any who still wait, with a look at
// each rest.
func clearStage(rec *history.Recorder) error {
	var evicted call.Op
	for {
		synctest.Wait()
		blocked, err := rec.Rest()
		if err != nil {
			return err
		}
		rec.Do(0, call.Op{Verb: call.Snapshot})
		switch holders := rec.Holders(); {
		case len(holders) > 0:
			rec.Do(0, call.Op{Verb: call.Release, ID: holders[0]})
		case len(blocked) == 0:
			return nil
		case slices.Contains(blocked, evicted):
			return fmt.Errorf("deadlock: %q outlasts its context", evicted)
		default:
			evicted = blocked[0]
			rec.Do(0, call.Op{Verb: call.Cancel, ID: evicted.ID})
		}
	}
}
