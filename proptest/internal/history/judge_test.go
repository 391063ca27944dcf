package history

import (
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/permitgate/permitgate/model"
	"github.com/permitgate/permitgate/proptest/internal/call"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func made(text string, begin, end int64, result model.Result) *event {
	op, err := call.Parse(text)
	if err != nil {
		panic(err)
	}
	return &event{Op: op, begin: begin, end: end, reply: call.Reply{Result: result}}
}

func TestTheJudgeAllowsWhatRule15AllowsAndNoMore(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	const ok, done, refused = model.OK, model.ContextDone, model.Unavailable
	overdue := made("acquire #2 1", 3, 4, model.WaitTimeout)
	overdue.overdue = true
	// In each, #1 holds the only unit from time 2.
	for name, c := range map[string]struct {
		legal  bool
		events []*event
		rests  []rest
	}{
		"a grant that loses to a cancellation is held for a while": {legal: true, events: []*event{
			made("acquire #2 1", 3, 10, done), made("release #1", 4, 5, ok), made("cancel #2", 6, 7, ok), made("try #3 1", 8, 9, refused),
		}},
		"it is back when the call returns": {events: []*event{
			made("acquire #2 1", 3, 8, done), made("release #1", 4, 5, ok), made("cancel #2", 6, 7, ok), made("try #3 1", 9, 10, refused),
		}},
		"a waiter woken after its context ended keeps no grant": {events: []*event{
			made("acquire #2 1", 3, 9, ok), made("cancel #2", 5, 6, ok), made("release #1", 7, 8, ok),
		}, rests: []rest{{4, 1 << 2}}},
		"a newcomer that checked its context in time is admitted": {legal: true, events: []*event{
			made("acquire #2 1", 3, 9, ok), made("cancel #2", 5, 6, ok), made("release #1", 7, 8, ok),
		}},
		"a call that began after its context ended is not": {events: []*event{
			made("cancel #2", 3, 4, ok), made("release #1", 5, 6, ok), made("acquire #2 1", 7, 8, ok),
		}},
		"a live context gives no error": {events: []*event{made("acquire #2 1", 3, 4, done)}},
		"a lost wake-up shows at rest": {events: []*event{
			made("acquire #2 1", 3, 9, done), made("release #1", 4, 5, ok), made("cancel #2", 7, 8, ok),
		}, rests: []rest{{6, 1 << 2}}},
		"a wait runs out when it is due": {legal: true, events: []*event{overdue}},
		"and not sooner":                 {events: []*event{made("acquire #2 1", 3, 4, model.WaitTimeout)}},
	} {
		r := &Recorder{Driver: new(call.Driver), config: call.Defaults(1), events: append(c.events, made("try #1 1", 1, 2, ok)), rests: c.rests}
		if err := r.Judge(time.Minute); (err == nil) != c.legal {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestACheckerThatRunsOutOfTimeIsNotAPass(t *testing.T) {
	// Every order of these has to be tried before the last call can be ruled out.
	r := &Recorder{Driver: new(call.Driver), config: call.Defaults(64)}
	for id := range model.ID(60) {
		r.events = append(r.events, &event{Op: call.Op{Verb: call.Try, ID: id, N: 1}, begin: 1, end: 2})
	}
	r.events = append(r.events, made("try #63 1", 3, 4, model.Unavailable))
	if err := r.Judge(time.Millisecond); err == nil || !strings.Contains(err.Error(), "not a pass") {
		t.Errorf("got %v", err)
	}
}
