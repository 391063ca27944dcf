//go:build explore

package bulkhead_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate/bulkhead/internal/model"
	"github.com/permitgate/permitgate/bulkhead/internal/twin"
	"github.com/permitgate/permitgate/internal/sched"
)

var (
	preemptions = flag.Int("preemptions", 1, "explore every schedule with at most this many")
	small       = flag.Int("small", 100, "allow one more preemption in a scenario that had at most this many schedules")
	samples     = flag.Int("samples", 200, "random schedules for each scenario, with any number of preemptions")
	seed        = flag.Uint64("seed", 1, "of the random schedules")
	schedule    = flag.String("schedule", "", "replay this schedule of the scenario that -run selects")
)

func TestTheBulkheadIsLinearizableUnderEverySchedule(t *testing.T) {
	var explored int
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			if *schedule != "" {
				wantErr(t, sched.Replay(*schedule, s.trial(t)), nil)
				return
			}
			trial := s.trial(t)
			n, err := sched.Explore(*preemptions, trial)
			if err == nil && n <= *small {
				n, err = sched.Explore(*preemptions+1, trial)
			}
			wantErr(t, err, nil)
			t.Logf("%d schedules", n)
			explored += n
			_, err = sched.Sample(*seed, *samples, trial)
			wantErr(t, err, nil)
		})
	}
	t.Logf("counted %d schedules of %d scenarios, and %d random ones of each", explored, len(scenarios), *samples)
}

// trial passes a run that the model explains, and after which nothing is lost.
func (s scenario) trial(t *testing.T) sched.Trial {
	explained := map[string]bool{} // most schedules repeat a history
	return func(within func(func(*sched.Run) error) error) (err error) {
		synctest.Test(t, func(t *testing.T) {
			p := newPlay(t, s.config)
			err = within(func(run *sched.Run) error { return p.perform(run, s) })
			p.lookAtAll()
			if text := p.String(); err == nil && !explained[text] {
				if explained[text] = p.explainedFrom(world{State: model.New(s.config)}); !explained[text] {
					err = fmt.Errorf("the model allows no order of\n%s", text)
				}
			}
			if lost := p.clearUp(s.config); err == nil {
				err = lost
			}
		})
		return err
	}
}

// A play makes a scenario's calls, and records them.
type play struct {
	history
	b     *twin.Bulkhead
	parts [ids]part
}

type part struct {
	twin.Call
	ctx      context.Context
	cancel   context.CancelFunc
	returned chan struct{}
	acquires bool
	leaving  *move // from its cancel on
}

func newPlay(t *testing.T, c model.Config) *play {
	b, err := twin.New(c)
	wantErr(t, err, nil)
	p := &play{b: b}
	for id := range p.parts {
		p.parts[id].ctx, p.parts[id].cancel = context.WithCancel(context.Background())
		p.parts[id].returned = make(chan struct{})
	}
	return p
}

func (p *play) perform(run *sched.Run, s scenario) error {
	start := func(thread, calls string) {
		run.Go(thread, func() {
			for text := range strings.SplitSeq(calls, "; ") {
				if text == "sleep" {
					run.Sleep(time.Second)
				} else {
					run.Begin(text)
				}
				p.do(text)
			}
		})
	}
	for i, text := range strings.FieldsFunc(s.scene, func(r rune) bool { return r == ';' }) {
		start(fmt.Sprint("scene", i+1), strings.TrimSpace(text))
		if err := run.Settle(); err != nil {
			return err
		}
		p.rest()
	}
	for i, calls := range s.callers {
		start(string(rune('A'+i)), calls)
	}
	defer p.rest()
	return run.Interleave()
}

func (p *play) do(text string) {
	verb, arguments, _ := strings.Cut(text, " ")
	id, r := 0, model.Request{Weight: 1, Try: verb == "try"}
	var n int64
	for _, scan := range []func() (int, error){
		func() (int, error) { return fmt.Sscanf(arguments, "#%d %s %d %d", &id, &r.Key, &r.Weight, &r.Priority) },
		func() (int, error) { return fmt.Sscanf(arguments, "%d", &n) },
		func() (int, error) { return fmt.Sscanf(arguments, "%s %d", &r.Key, &n) },
	} {
		if scanned, _ := scan(); scanned > 0 {
			break
		}
	}
	control := func(call func() error, apply func(world) model.State) {
		m := p.begin(text, func(w *world) bool { w.State = apply(*w); return true })
		_ = call() // fails only after a close, and the model then ignores it too
		p.end(m)
	}
	switch me := &p.parts[id]; verb {
	case "acquire", "try":
		p.acquire(text, id, r)
	case "await":
		<-me.returned
	case "release":
		if me.Holds() {
			control(func() error { me.Release(); return nil }, func(w world) model.State { return w.Release(w.index[id] - 1) })
		}
	case "cancel":
		me.leaving = p.begin(text, func(*world) bool { return true })
		me.cancel()
	case "drain":
		p.drain(text, id)
	case "sleep":
		p.begin(text, func(w *world) bool { w.State = w.Advance(time.Second); return true })
	case "close":
		control(func() error { p.b.Close(); return nil }, world.Close)
	case "reset":
		control(func() error { return p.b.Reset() }, world.Reset)
	case "resize":
		control(func() error { return p.b.Resize(n) }, func(w world) model.State { return w.Resize(n) })
	case "total":
		control(func() error { return p.b.ResizeTotal(n) }, func(w world) model.State { return w.ResizeTotal(n) })
	case "refresh":
		control(p.b.Refresh, func(w world) model.State { return w.Refresh(w.terms) })
	case "set":
		terms := map[string]model.Terms{r.Key: {Capacity: n}}
		maps.Insert(terms, maps.All(p.b.Terms()))
		p.b.SetTerms(terms)
		p.end(p.begin(text, func(w *world) bool { w.terms = terms; return true }))
	case "look":
		p.look(text, r.Key)
	default:
		panic("no such call: " + text)
	}
}

func (p *play) acquire(text string, id int, r model.Request) {
	me := &p.parts[id]
	me.acquires = true
	arrival := p.begin(text, func(w *world) bool {
		w.State = w.Acquire(r, w.terms[r.Key])
		w.index[id] = len(w.Calls)
		return true
	})
	p.b.Make(me.ctx, &me.Call, r)
	p.end(arrival)
	if got := me.String(); !strings.HasPrefix(got, string(model.Cancelled)) {
		p.end(p.begin(fmt.Sprintf("#%d: %s", id, got), func(w *world) bool { return !w.call(id).Waits() }))
	} else if me.leaving != nil { // or it is being cleared up
		// It gives up its place, or a grant that has lost to the cancel.
		me.acquires, me.leaving.text = false, me.leaving.text+", which wins"
		me.leaving.apply = func(w *world) bool {
			if w.call(id).Outcome == model.Holding {
				w.State = w.Release(w.index[id] - 1)
			}
			w.State = w.Cancel(w.index[id] - 1)
			return true
		}
		p.end(me.leaving)
	}
	close(me.returned)
}

func (p *play) drain(text string, id int) {
	me := &p.parts[id]
	m := p.begin(text, func(w *world) bool { w.draining = true; return !w.idle() })
	if err := p.b.Drain(me.ctx); err != nil {
		m.text, m.apply = text+": gave up", func(*world) bool { return true }
	} else {
		m.text, m.apply = text+": drained", (*world).idle
	}
	m.ended = 0 // a rest may have ended it as one that waits
	p.end(m)
}

func (p *play) look(text, key string) {
	m := p.begin(text, nil)
	got, _ := p.b.Partition(key)
	m.text = fmt.Sprintf("%s: %+v", text, got.Snapshot)
	m.apply = func(w *world) bool {
		capacity, active, pending := w.Partition(key)
		if active == 0 && pending == 0 { // not in use, so its terms are today's
			capacity = max(w.terms[key].Capacity, w.Key.Capacity)
		}
		return got.Capacity == capacity && got.Active == active && got.Pending == pending && got.Closed == w.Closed
	}
	p.end(m)
}

// lookAtAll records how everything stands, at rest.
func (p *play) lookAtAll() {
	levels := p.b.Describe()
	text := levels
	for id := range p.parts {
		if p.parts[id].acquires {
			text += fmt.Sprintf("; #%d %v", id, &p.parts[id].Call)
		}
	}
	p.end(p.begin(text, func(w *world) bool {
		for id := range p.parts {
			if p.parts[id].acquires && !p.parts[id].Agrees(w.call(id)) {
				return false
			}
		}
		return twin.Describe(w.State) == levels
	}))
}

// clearUp ends every call, and checks that all the units and keys come back.
func (p *play) clearUp(c model.Config) error {
	for range 3 { // a call that ends may let its caller go on to the next
		for id := range p.parts {
			p.parts[id].cancel()
			if synctest.Wait(); p.parts[id].Holds() {
				p.parts[id].Release()
			}
		}
	}
	if err := p.b.Drain(ended()); err != nil {
		return fmt.Errorf("not idle in the end: %s", p.b.Describe())
	}
	if p.b.Resize(1) != nil || c.HasTotal && p.b.ResizeTotal(int64(c.MaxKeys)) != nil {
		return nil // it is closed
	}
	for i := range c.MaxKeys {
		if _, err := p.b.TryAcquire(fmt.Sprint(i)); err != nil {
			return fmt.Errorf("a key or a unit is lost: %w", err)
		}
	}
	return nil
}
