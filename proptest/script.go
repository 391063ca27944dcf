package proptest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/permitgate/permitgate/model"
	"github.com/permitgate/permitgate/proptest/internal/call"
)

// A script is calls in sequence, each with what the model makes of it.
type script struct {
	config call.Config
	made   model.Result // of New
	steps  []step

	// The state after the last step.
	gate    model.Gate
	now     time.Duration
	waiters []waiter // oldest first
	drains  []model.ID
	holders []model.ID // oldest first
}

type step struct {
	call.Op
	want  model.Outcome
	after model.Snapshot

	// commutes marks a cancellation that cannot lead to a grant, so that a crowd
	// of them has one outcome in whatever order the gate takes them.
	commutes bool
}

type waiter struct {
	call.Op
	since time.Duration
}

func newScript(c call.Config) *script {
	s := &script{config: c}
	s.gate, s.made = c.Model()
	return s
}

func (s *script) add(op call.Op) {
	next := step{Op: op}
	if op.Verb == call.Cancel && !slices.Contains(s.drains, op.ID) {
		available := s.gate.Snapshot().Available
		next.commutes = !slices.ContainsFunc(s.waiters, func(w waiter) bool { return w.N <= available })
	}
	s.gate, next.want = op.Apply(s.gate)
	switch result := next.want.Result; {
	case op.Verb == call.Sleep:
		next.want.Woken = s.sleep(time.Duration(op.N) * time.Millisecond)
	case op.Verb == call.Release:
		s.holders = slices.DeleteFunc(s.holders, func(id model.ID) bool { return id == op.ID })
	case op.Verb == call.Drain:
		if result == model.Waiting {
			s.drains = append(s.drains, op.ID)
		}
	case result == model.Waiting:
		s.waiters = append(s.waiters, waiter{op, s.now})
	case result == model.OK && op.Opens():
		s.holders = append(s.holders, op.ID)
	}
	for _, woken := range next.want.Woken {
		s.wake(woken)
	}
	next.after = s.gate.Snapshot()
	s.steps = append(s.steps, next)
}

// sleep expires waiters in order of arrival, which the player's clock makes the
// order of their deadlines.
func (s *script) sleep(d time.Duration) (woken []model.Wake) {
	s.now += d
	for _, w := range s.waiters {
		if s.config.MaxWait > 0 && s.now-w.since >= s.config.MaxWait {
			var out model.Outcome
			s.gate, out = s.gate.Expire(w.ID)
			woken = append(woken, out.Woken...)
		}
	}
	return woken
}

func (s *script) wake(woken model.Wake) {
	i := slices.IndexFunc(s.waiters, func(w waiter) bool { return w.ID == woken.ID })
	if i < 0 {
		s.drains = slices.DeleteFunc(s.drains, func(id model.ID) bool { return id == woken.ID })
		return
	}
	s.waiters = slices.Delete(s.waiters, i, i+1)
	if woken.Result == model.OK {
		s.holders = append(s.holders, woken.ID)
	}
}

// finish brings the gate to rest, so that any goroutine left is a leak.
func (s *script) finish() {
	for len(s.holders)+len(s.waiters) > 0 {
		switch {
		case len(s.holders) > 0:
			s.add(call.Op{Verb: call.Release, ID: s.holders[0]})
		case s.waiters[0].Endless:
			s.add(call.Op{Verb: call.Close})
		default:
			s.add(call.Op{Verb: call.Cancel, ID: s.waiters[0].ID})
		}
	}
}

func (s *script) ops() []call.Op {
	ops := make([]call.Op, len(s.steps))
	for i, st := range s.steps {
		ops[i] = st.Op
	}
	return ops
}

// transcript prints the first n steps in the form that parse reads.
func (s *script) transcript(n int) string {
	var text strings.Builder
	fmt.Fprintf(&text, "\t%v\n", s.config)
	for _, st := range s.steps[:n] {
		fmt.Fprintf(&text, "\t%-24v // %v", st.Op, call.Reply{Result: st.want.Result, Freed: st.want.Freed})
		for _, w := range st.want.Woken {
			fmt.Fprintf(&text, "; #%d wakes: %v", w.ID, w.Result)
		}
		text.WriteString("\n")
	}
	return text.String()
}

func (k *kit) parse(transcript string) (s *script, err error) {
	opened := map[model.ID]call.Op{}
	for line := range strings.Lines(transcript) {
		line, _, _ = strings.Cut(line, "//")
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		if s == nil {
			config, err := call.ParseConfig(line)
			if err != nil {
				return nil, err
			}
			s = newScript(config)
			continue
		}
		op, err := call.Parse(line)
		first, known := opened[op.ID]
		switch {
		case err != nil:
			return nil, err
		case s.made != model.OK:
			return nil, fmt.Errorf("%q follows a configuration that makes no gate", line)
		case !k.has(op.Verb) || op.Endless && !k.has(call.Close):
			return nil, fmt.Errorf("%q needs a function that the Gate lacks", line)
		case op.Opens() && known:
			return nil, fmt.Errorf("%q reuses the number of %q", line, first)
		case op.Verb == call.Release && !known, op.Verb == call.Cancel && (!first.MayWait() || first.Endless):
			return nil, fmt.Errorf("%q has no earlier call to %s", line, op.Verb)
		case op.Verb == call.Sleep && (op.N < 0 || op.N > maxSleep.Milliseconds()):
			return nil, fmt.Errorf("%q is not between 0 and %v", line, maxSleep)
		case op.Opens():
			opened[op.ID] = op
		}
		s.add(op)
	}
	if s == nil {
		return nil, errors.New("the transcript is empty")
	}
	return s, nil
}
