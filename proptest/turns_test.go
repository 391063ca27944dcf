package proptest

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/permitgate/permitgate"
)

// turnsKit checks the real gate with requests of several ages and, on half of the gates,
// keys that take turns.
func turnsKit(t *testing.T) *kit {
	k := ownKit(t)
	k.aged, k.keyed = true, true
	return k
}

func TestTheGateEqualsTheModelWithKeysAndAges(t *testing.T) {
	k := turnsKit(t)
	setFlag(t, "rapid.checks", "150")
	soak(t, "SOAK_STEPS", "sequential steps", func(uint64) (int, error) { return k.sequential(t) })
}

// These hold the model itself to the words of rules 26 and 27.
func TestWhoGoesNextByKeyAndAge(t *testing.T) {
	// Ten rounds pass a heavy waiter, and then #3 takes the last unit.
	const sheds = "new 3 shed; try #1 2; acquire #2 3; churn 30; try #3 1; "
	for name, c := range map[string]struct{ calls, next string }{
		"a gate that is not shedding keeps arrival order": {"new 1 shed; try #3 1; acquire #4 1; acquire #5 1 age=900", "#4"},
		"a request under way goes before the newest":      {sheds + "acquire #4 1 age=1; acquire #5 1", "#4"},
		"the greater age goes first":                      {sheds + "acquire #4 1 age=8; acquire #5 1 age=9; acquire #6 1 age=7", "#5"},
		"of equal ages the newest goes first":             {sheds + "acquire #4 1 age=9; acquire #5 1 age=9", "#5"},
		"ages above a minute are equal":                   {sheds + "acquire #4 1 age=70000; acquire #5 1 age=60000", "#5"},
		"priority comes before age":                       {sheds + "acquire #4 1 p=1; acquire #5 1 age=9", "#4"},
		"a quiet key goes before a noisy one's backlog":   {"new 1 fair; try #1 1; acquire #3 1 key=1; acquire #4 1 key=1; acquire #5 1; release #1", "#5"},
		"a key's turn comes before age":                   {strings.Replace(sheds, "shed", "shed fair", 1) + "acquire #4 1 key=1 age=9; acquire #5 1 key=2", "#5"},
	} {
		transcript := strings.ReplaceAll(c.calls+"; release #3", ";", "\n")
		s, err := turnsKit(t).parse(transcript)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if said := s.transcript(len(s.steps)); !strings.HasSuffix(said, c.next+" wakes: ok\n") {
			t.Errorf("%s: want %s to go next, in:\n%s", name, c.next, said)
		}
		if err := turnsKit(t).replay(t, transcript); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// A stamp counts rounds in seven bits. This waiter is spared while they wrap, and has to
// be shed as soon as a higher priority has taken its place.
func TestAWaiterThatWasSparedForLongIsStillOverdue(t *testing.T) {
	for _, spells := range []int{31, 32, 33} { // of four rounds, each with a new waiter to keep the queue standing
		calls := "new 2 shed gather; try #1 1; acquire #2 2 p=-1; acquire #3 2 p=-1; churn 20; acquire #4 2"
		for i := range spells {
			calls += fmt.Sprintf("; acquire #%d 2 p=-1; churn 8", 10+i)
		}
		calls += "; acquire #5 2 p=1; churn 2"
		if err := ownKit(t).replay(t, strings.ReplaceAll(calls, ";", "\n")); err != nil {
			t.Error(err)
		}
	}
}

func TestTheKitRejectsAGateThatIgnoresAgesOrKeys(t *testing.T) {
	forgetful := realGate
	forgetful.New = func(c Config) (Gate, error) {
		g, err := realGate.New(c)
		acquire := g.Acquire
		g.Acquire = func(ctx context.Context, weight int64) (func(), error) {
			return acquire(permitgate.Begin(ctx, permitgate.OriginOf(ctx).Priority), weight)
		}
		return g, err
	}
	ageless, keyless := mustKit(t, forgetful), mustKit(t, realGate) // a Subject is never asked for fair shares
	ageless.aged, keyless.keyed = true, true
	for name, k := range map[string]*kit{"ages": ageless, "keys": keyless} {
		if err := bySequence.run(t, k, noFault); err == nil || strings.Contains(err.Error(), "panic") {
			t.Errorf("a gate that ignores %s gave %v", name, err)
		}
	}
}
