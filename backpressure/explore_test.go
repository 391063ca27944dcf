//go:build explore

package backpressure

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate/internal/sched"
)

var (
	preemptions = flag.Int("preemptions", 1, "explore every schedule with at most this many")
	samples     = flag.Int("samples", 100, "random schedules for each scenario, with any number of preemptions")
	seed        = flag.Uint64("seed", 1, "of the random schedules")
	schedule    = flag.String("schedule", "", "replay this schedule of the scenario that -run selects")
)

// A scenario's gate has a capacity of 4 and a ceiling of 7, and a refill adds 2.
// Calls are separated by semicolons. One that may wait or hold has an id, as in
// "acquire #3 2", where 2 is the weight.
type scenario struct {
	name    string
	scene   string   // calls that each come to rest in turn
	callers []string // these race, as threads A, B and C, with those of the scene that still wait
}

func race(name, scene string, callers ...string) scenario { return scenario{name, scene, callers} }

const (
	full   = "try #1 3; try #2 1"
	queued = full + "; acquire #3 1"
	lent   = queued + "; refill"             // #3 holds a lent unit
	saved  = full + "; acquire #3 4; refill" // two lent units are free for #3
)

var scenarios = []scenario{
	race("an acquire against a refill", full, "acquire #3 1", "refill"),
	race("a second acquire against a refill", queued, "refill", "acquire #4 1"),
	race("a try against a refill", queued, "refill", "try #4 1; snapshot"),
	race("a try that a whole refill overtakes", full, "try #4 1", "acquire #3 1; snapshot", "refill"),
	race("a release against a refill", queued, "refill", "release #2"),
	race("a cancel against a refill", queued, "refill", "cancel #3"),
	race("a close against a refill", queued, "refill", "close"),
	race("a reset against a refill", queued, "refill", "reset"),
	race("a drain against a refill", "reset 0; acquire #1 1", "refill", "cancel #1; drain #2"),
	race("a release against a refill of withheld units", "try #1 3; reset 0; acquire #2 3", "refill", "release #1; try #3 1"),

	race("a try against a loan's return", lent, "release #3", "try #4 1; snapshot"),
	race("an acquire against a loan's return", lent, "release #3; snapshot", "acquire #4 1"),
	race("two releases of a loan", lent, "release #3; try #4 1", "release #2"),
	race("a close against a loan's return", lent, "release #3; snapshot", "close"),
	race("a reset against a loan's return", lent, "release #1", "reset 0; snapshot"),
	race("a drain against a loan's return", lent, "release #3; release #2; release #1", "drain #4; snapshot"),

	race("a release against a cancel, with units saved up", saved, "cancel #3", "release #1; snapshot"),
	race("a try against a cancel, with units saved up", saved, "cancel #3", "try #4 1; snapshot"),
	race("an acquire against a cancel, with units saved up", saved, "cancel #3", "acquire #4 2"),
	race("a release against a reset, with units saved up", saved, "reset 0", "release #1"),
	race("a release against a bad reset, with units saved up", saved, "reset -1", "release #1"),
	race("an acquire against a reset, with units saved up", saved, "reset", "acquire #4 1"),
	race("an acquire against a close, with units saved up", saved, "close", "acquire #4 1; snapshot"),
}

func TestLoansAreLinearizableUnderEverySchedule(t *testing.T) {
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			trial := s.trial(t)
			if *schedule != "" {
				wantError(t, sched.Replay(*schedule, trial), nil)
				return
			}
			all, err := sched.Explore(*preemptions, trial)
			wantError(t, err, nil)
			some, err := sched.Sample(*seed, *samples, trial)
			wantError(t, err, nil)
			t.Logf("%d schedules, and %d random ones", all, some)
		})
	}
}

// A loan that began between a try's two steps would lend to it, and a snapshot would
// show it. That takes several preemptions, and so more schedules than the rest get.
func TestNoLoanReachesATryUnderEverySchedule(t *testing.T) {
	s := race("", full, "try #4 1", "acquire #3 1; snapshot", "refill")
	_, err := sched.Sample(*seed, 10_000, s.trial(t))
	wantError(t, err, nil)
}

// trial passes a run that the model explains, and that leaves nothing blocked.
// Most schedules repeat a history, so verdicts are remembered.
func (s scenario) trial(t *testing.T) sched.Trial {
	start, passed := model{capacity: 4, ceiling: 7, amount: 1, interval: 1, queueCapacity: 9}, map[string]bool{}
	return func(within func(func(*sched.Run) error) error) (err error) {
		var text string
		var moves []*move
		synctest.Test(t, func(t *testing.T) {
			st := newStage(start.gate(t))
			defer st.clear()
			if err = within(func(run *sched.Run) error { return st.perform(run, s) }); err == nil {
				st.look()
			}
			text, moves = st.String(), st.moves
		})
		if err == nil && !passed[text] && !explains(start.clone(), moves) {
			return fmt.Errorf("the model allows no order of\n%s", text)
		}
		passed[text] = err == nil
		return err
	}
}

// A stage makes calls on a gate, and records them.
type stage struct {
	history
	gate  *Gate
	calls [8]struct { // by id
		ctx     context.Context
		cancel  context.CancelFunc
		permit  *Permit
		waiting bool
		leaving *move // from its cancel on
	}
}

func newStage(g *Gate) *stage {
	st := &stage{gate: g}
	for id := range st.calls {
		st.calls[id].ctx, st.calls[id].cancel = context.WithCancel(context.Background())
	}
	return st
}

func (st *stage) clear() {
	for id := range st.calls {
		st.calls[id].cancel()
	}
}

func (st *stage) perform(run *sched.Run, s scenario) error {
	start := func(thread, calls string) {
		run.Go(thread, func() {
			for text := range strings.SplitSeq(calls, "; ") {
				if text == "refill" {
					run.Sleep(time.Second)
				} else {
					run.Begin(text)
				}
				st.do(text)
			}
		})
	}
	for i, text := range strings.Split(s.scene, "; ") {
		start(fmt.Sprint("scene", i+1), text)
		if err := run.Settle(); err != nil {
			return err
		}
		st.rest()
	}
	for i, calls := range s.callers {
		start(string(rune('A'+i)), calls)
	}
	defer st.rest()
	return run.Interleave()
}

// look records the state at rest.
func (st *stage) look() {
	got := st.gate.insides()
	st.finish(st.begin(fmt.Sprintf("%+v", got), func(m *model) bool { return m.insides() == got }))
	st.do("snapshot")
	for id := range st.calls {
		if st.calls[id].waiting {
			st.ends(id, errWaiting)
		}
	}
}

func (st *stage) do(text string) {
	verb, arguments, hasArguments := strings.Cut(text, " ")
	var id int
	var n int64
	if _, err := fmt.Sscanf(arguments, "#%d %d", &id, &n); err != nil {
		_, _ = fmt.Sscan(arguments, &n) // it has one number at most
	}
	g, c := st.gate, &st.calls[id]
	begin := func(apply func(*model)) *move {
		return st.begin(text, func(m *model) bool { apply(m); return true })
	}
	var err error
	switch verb {
	case "acquire", "try", "drain":
		arrival := begin(func(m *model) { m.call(id, n, verb == "try", false) })
		c.waiting = true
		switch verb {
		case "acquire":
			c.permit, err = g.AcquireN(c.ctx, n)
		case "try":
			c.permit, err = g.TryAcquireN(n)
		case "drain":
			arrival.apply = func(m *model) bool { m.drain(id); return true }
			err = g.Drain(c.ctx)
		}
		c.waiting = false
		st.finish(arrival)
		if err != context.Canceled || c.leaving == nil {
			st.ends(id, err)
			break
		}
		// The context beats whatever else woke the waiter, which releases any grant.
		c.leaving.text += ": it leaves"
		c.leaving.apply = func(m *model) bool { m.leave(id, err); m.release(id); return true }
		st.finish(c.leaving)
	case "release":
		defer st.finish(begin(func(m *model) { m.release(id) }))
		c.permit.Release()
	case "close":
		defer st.finish(begin((*model).close))
		g.Close()
	case "refill": // its time has come, and the timer's goroutine makes it when it can
		begin((*model).sizeRefill)
		st.begin("its units are added", (*model).addRefill)
	case "cancel":
		c.leaving = begin(func(m *model) { m.leave(id, context.Canceled) })
		c.cancel()
	case "reset":
		var available *int64
		if hasArguments {
			available = &n
		}
		reset := st.begin(text, func(m *model) bool { return errors.Is(err, m.reset(available)) })
		err = g.Reset(resetOptions(available)...)
		reset.text += fmt.Sprint(": ", err)
		st.finish(reset)
	case "snapshot":
		var s Snapshot
		look := st.begin(text, func(m *model) bool {
			return m.counts() == counts{s.Active, s.Available, s.Withheld, s.Lent, s.Pending} && m.closed == s.Closed
		})
		s = g.Snapshot()
		look.text += fmt.Sprintf(": %+v", s)
		st.finish(look)
	default:
		panic("no such call: " + text)
	}
}

// ends records how a call has ended.
func (st *stage) ends(id int, err error) {
	st.finish(st.begin(fmt.Sprintf("#%d: %v", id, err), func(m *model) bool { return errors.Is(err, m.outcomes[id]) }))
}
