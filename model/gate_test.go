package model_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/permitgate/permitgate/model"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const none = model.Unbounded

// Each line is a call, then its result, who woke, and held/withheld/pending.
// An acquire, a try or a drain has the number of its line as its ID.
var transcripts = []struct {
	promise           string
	capacity, tokens  int64
	queue, bypass     int
	callsWithOutcomes string
}{
	{"checks come in the order of rule 4", 2, 2, 0, none, `
		dead 0: invalid weight 0/0/0
		dead 3: context done 0/0/0
		acquire 3: too heavy 0/0/0
		acquire 2: ok 2/0/0
		try 1: unavailable 2/0/0
		acquire 1: queue full 2/0/0
		resize 0: ok 2/0/0
		acquire 3: unavailable 2/0/0
		close 0: ok 2/0/0
		acquire 3: closed 2/0/0
		dead 1: context done 2/0/0`},
	{"a waiter that does not fit is passed over, even with the queue full", 3, 3, 2, none, `
		acquire 3: ok 3/0/0
		acquire 3: waiting 3/0/1
		acquire 1: waiting 3/0/2
		release 1: ok [{3 ok}] 3/0/1
		acquire 3: waiting 3/0/2
		release 1: ok freed 1 2/0/2
		acquire 1: ok 3/0/2`},
	{"the bypass count survives a resize and restarts with each oldest waiter", 4, 4, none, 1, `
		acquire 1: ok 1/0/0
		acquire 4: waiting 1/0/1
		acquire 4: waiting 1/0/2
		try 1: ok 2/0/2
		resize 5: ok 2/0/2
		try 1: unavailable 2/0/2
		acquire 1: waiting 2/0/3
		acquire 1: waiting 2/0/4
		cancel 2: ok [{2 context done} {7 ok}] 3/0/2
		expire 3: ok [{3 wait timeout} {8 ok}] 4/0/0
		expire 8: ok 4/0/0`},
	{"a permit releases once, and never takes held below 0", 4, 3, none, none, `
		acquire 1: ok 1/1/0
		acquire 2: ok 3/1/0
		permit 1: ok 2/1/0
		permit 1: ok 2/1/0
		release 1: ok freed 1 1/1/0
		permit 2: ok 0/1/0`},
	{"release returns held units first, and refill only withheld ones", 6, 2, none, none, `
		acquire 2: ok 2/4/0
		release -1: ok 2/4/0
		refill -1: ok 2/4/0
		release 3: ok freed 3 0/3/0
		acquire 4: waiting 0/3/1
		refill 9: ok [{5 ok}] 4/0/0
		release 9: ok freed 4 0/0/0`},
	{"reset fails waiters and leaves holders alone", 5, 9, none, none, `
		acquire 2: ok 2/0/0
		acquire 4: waiting 2/0/1
		available -1: invalid config 2/0/1
		available 1: ok [{2 reset}] 2/2/0
		reset 0: ok 2/2/0
		available 9: ok 2/0/0`},
	{"resize cuts withheld units and dismisses who can never fit", 6, 2, none, none, `
		acquire 2: ok 2/4/0
		acquire 5: waiting 2/4/1
		acquire 1: waiting 2/4/2
		resize -1: invalid config 2/4/2
		resize 3: ok [{2 too heavy}] 2/1/1
		resize 4: ok [{3 ok}] 3/1/0
		acquire 1: waiting 3/1/1
		resize 0: ok [{7 unavailable}] 3/0/0`},
	{"a drain outlasts reset and close, and a closed gate stays closed", 1, 1, 1, none, `
		deaddrain 0: ok 0/0/0
		acquire 1: ok 1/0/0
		deaddrain 0: context done 1/0/0
		drain 0: waiting 1/0/0
		drain 0: waiting 1/0/0
		cancel 5: ok [{5 context done}] 1/0/0
		expire 4: ok 1/0/0
		reset 0: ok 1/0/0
		acquire 1: waiting 1/0/1
		close 0: ok [{9 closed}] 1/0/0
		resize 2: closed 1/0/0
		available 0: closed 1/0/0
		permit 2: ok [{4 ok}] 0/0/0`},
	{"the largest numbers do not wrap", math.MaxInt64, math.MaxInt64, none, none, `
		acquire 9223372036854775807: ok 9223372036854775807/0/0
		acquire 9223372036854775807: waiting 9223372036854775807/0/1
		resize 0: ok [{2 unavailable}] 9223372036854775807/0/0
		release 9223372036854775807: ok freed 9223372036854775807 0/0/0`},
}

func TestTheGateFollowsEachTranscript(t *testing.T) {
	for _, tr := range transcripts {
		t.Run(tr.promise, func(t *testing.T) {
			gate, _ := model.New(model.Config{Capacity: tr.capacity, InitialTokens: tr.tokens, QueueCapacity: tr.queue, MaxBypass: tr.bypass})
			for i, line := range strings.Split(strings.TrimSpace(tr.callsWithOutcomes), "\n") {
				call, want, _ := strings.Cut(strings.TrimSpace(line), ": ")
				next, out := apply(t, gate, model.ID(i+1), call)
				if got := describe(next, out); got != want {
					t.Fatalf("line %d, %s: got %q, want %q", i+1, call, got, want)
				}
				if again, _ := apply(t, gate, model.ID(i+1), call); !again.Equal(next) {
					t.Fatalf("line %d, %s: changed its receiver", i+1, call)
				}
				gate = next
			}
		})
	}
}

func apply(t *testing.T, g model.Gate, id model.ID, call string) (model.Gate, model.Outcome) {
	var (
		verb string
		n    int64
	)
	if _, err := fmt.Sscan(call, &verb, &n); err != nil {
		t.Fatal(err)
	}
	switch verb {
	case "acquire", "dead":
		return g.AcquireAt(0, id, n, verb == "dead")
	case "drain", "deaddrain":
		return g.Drain(id, verb == "deaddrain")
	case "try":
		return g.TryAcquire(id, n)
	case "cancel":
		return g.Cancel(model.ID(n))
	case "expire":
		return g.Expire(model.ID(n))
	case "permit":
		return g.ReleasePermit(model.ID(n))
	case "release":
		return g.Release(n)
	case "refill":
		return g.Refill(n)
	case "reset":
		return g.Reset()
	case "available":
		return g.ResetAvailable(n)
	case "resize":
		return g.Resize(n)
	case "close":
		return g.Close()
	}
	panic("unknown call " + call)
}

func describe(g model.Gate, out model.Outcome) string {
	text := out.Result.String()
	if out.Freed != 0 {
		text += fmt.Sprint(" freed ", out.Freed)
	}
	if len(out.Woken) > 0 {
		text += fmt.Sprint(" ", out.Woken)
	}
	s := g.Snapshot()
	return fmt.Sprintf("%s %d/%d/%d", text, s.Active-s.Withheld, s.Withheld, s.Pending)
}

func TestBadConfigurationIsRefused(t *testing.T) {
	for _, c := range []model.Config{{}, {Capacity: 1, InitialTokens: -1}, {Capacity: 1, QueueCapacity: -1}, {Capacity: 1, MaxBypass: -1}} {
		if _, got := model.New(c); got != model.InvalidConfig {
			t.Errorf("New(%+v) = %v", c, got)
		}
	}
	if _, got := model.NewCap(0); got != model.InvalidConfig {
		t.Errorf("NewCap(0) = %v", got)
	}
}

func TestEqualSeesTheOrderOfWaitersButNotOfHolders(t *testing.T) {
	after := func(capacity int64, ids ...model.ID) model.Gate {
		g, _ := model.New(model.Defaults(capacity))
		for _, id := range ids {
			g, _ = g.AcquireAt(0, id, 1, false)
		}
		return g
	}
	if !after(3, 1, 2, 3).Equal(after(3, 1, 3, 2)) {
		t.Error("the same holders differ")
	}
	if after(1, 1, 2, 3).Equal(after(1, 1, 3, 2)) {
		t.Error("two orders of waiters are equal")
	}
}
