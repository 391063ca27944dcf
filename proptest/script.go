package proptest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/permitgate/permitgate/model"
	"github.com/permitgate/permitgate/proptest/internal/call"
)

// maxChurn keeps a slip of the pen from hanging a test.
const maxChurn = 1_000_000

// A script is calls in sequence, each with what the model makes of it.
type script struct {
	config call.Config
	made   model.Result // of New
	steps  []step
	apart  time.Duration // see kit.apart

	// The state after the last step.
	gate    model.Gate
	waiters []call.Op // oldest first
	drains  []model.ID
	holders []model.ID // oldest first
}

type step struct {
	call.Op
	want  model.Outcome
	pause time.Duration // before the call
	reply call.Reply
	after model.Snapshot

	// commutes marks a cancellation that cannot lead to a grant, so that a crowd
	// of them has one outcome in whatever order the gate takes them.
	commutes bool
}

func (k *kit) newScript(c call.Config) *script {
	s := &script{config: c, apart: k.apart}
	s.gate, s.made = c.Model()
	return s
}

func (s *script) add(op call.Op) {
	next := step{Op: op}
	if op.Verb == call.Cancel && !slices.Contains(s.drains, op.ID) {
		available := s.gate.Snapshot().Available
		next.commutes = !slices.ContainsFunc(s.waiters, func(w call.Op) bool { return w.N <= available })
	}
	if op.Verb == call.Acquire && s.config.MaxWait > 0 {
		next.pause = s.apart
		s.gate, _ = s.gate.Sleep(next.pause) // ends no wait: sleeps are whole milliseconds
	}
	s.gate, next.want = op.Apply(s.gate)
	switch result := next.want.Result; {
	case op.Verb == call.Release:
		s.holders = slices.DeleteFunc(s.holders, func(id model.ID) bool { return id == op.ID })
	case op.Verb == call.Drain:
		if result == model.Waiting {
			s.drains = append(s.drains, op.ID)
		}
	case result == model.Waiting:
		s.waiters = append(s.waiters, op)
	case result == model.OK && op.Opens():
		s.holders = append(s.holders, op.ID)
	}
	for _, woken := range next.want.Woken {
		s.wake(woken)
	}
	next.reply, next.after = op.Expect(s.gate, next.want), s.gate.Snapshot()
	s.steps = append(s.steps, next)
}

// heaviest is the most that a caller may ask for now.
func (s *script) heaviest() int64 { return cmp.Or(s.config.MaxWeight, s.gate.Snapshot().Capacity) }

func (s *script) wake(woken model.Wake) {
	i := slices.IndexFunc(s.waiters, func(w call.Op) bool { return w.ID == woken.ID })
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
		fmt.Fprintf(&text, "\t%-24v // %v", st.Op, st.reply)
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
			s = k.newScript(config)
			continue
		}
		op, err := call.Parse(line)
		first, known := opened[op.ID]
		switch {
		case err != nil:
			return nil, err
		case s.made != model.OK:
			return nil, fmt.Errorf("%q follows a configuration that makes no gate", line)
		case !k.allows(s.config, op.Verb) || op.Endless && !k.has(call.Close) || op.Priority != 0 && !k.hasPriorities():
			return nil, fmt.Errorf("%q needs a function that the Gate lacks", line)
		case op.Opens() && known:
			return nil, fmt.Errorf("%q reuses the number of %q", line, first)
		case (op.Verb == call.Release || op.Verb == call.Shrink) && !known, op.Verb == call.Cancel && (!first.MayWait() || first.Endless):
			return nil, fmt.Errorf("%q has no earlier call to %s", line, op.Verb)
		case op.Verb == call.Sleep && (op.N < 0 || op.N > maxSleep.Milliseconds()):
			return nil, fmt.Errorf("%q is not between 0 and %v", line, maxSleep)
		case op.Verb == call.Churn && (op.N < 0 || op.N > maxChurn):
			return nil, fmt.Errorf("%q is not between 0 and %d", line, maxChurn)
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
