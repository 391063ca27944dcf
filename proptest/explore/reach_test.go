//go:build explore

package explore

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/permitgate/permitgate/internal/sched"
)

// exempt names the branches of the engine that no scenario has to reach, and why.
// A name is a file, a function and the line where the branch starts, or the
// beginning of that.
var exempt = map[string]string{
	"actor/engine.go Init:":     "it runs before a gate can be shared",
	"actor/acquire.go rank: if": "only package backpressure ignores priorities, and the branch reads nothing that changes",
	"internal/ledger/line.go oldestFirst: if q.occupied(i) && !yield": "no loop over this iterator ends early",

	"actor/apply.go apply: if m.change != nil":    needsAnUsher,
	"actor/mailbox.go mailbox: if e.config.Usher": needsAnUsher,
	"internal/ledger/limits.go SetShedding:":      needsAnUsher,
	"actor/turns.go":                              needsAnUsher,
	"internal/ledger/age.go Earliest:":            needsAnUsher,

	"actor/actor.go publishEpoch: if slots <": needsACrowd,
	"actor/actor.go sendReplies: if cap(":     needsACrowd,
	"internal/ledger/line.go Trim: if cap(":   needsACrowd,

	"internal/ledger/order.go foremost: if o.chooser != nil": needsABulkhead,
	"internal/ledger/order.go admit: if o.chooser != nil":    needsABulkhead,
	"internal/ledger/ledger.go TakeBack:":                    needsABulkhead,
	"internal/ledger/line.go Len:":                           needsABulkhead,
	"internal/ledger/line.go Least:":                         needsABulkhead,
	"internal/ledger/order.go join: if o.chooser != nil":     needsABulkhead,
	"internal/ledger/order.go remove: if o.chooser != nil":   needsABulkhead,
}

const (
	needsACrowd    = "it frees memory after more waiters than a history can number; the sequential check has them"
	needsAnUsher   = "only a gate whose keys take turns uses it, and the table of every limiter races that"
	needsABulkhead = "only the bulkhead's two stages and fair shares use it, and they have their own scenarios"
)

// Only what runs while the callers race counts, and not the setting or the
// clearing of the scene.
func TestEveryBranchOfTheEngineIsExplored(t *testing.T) {
	if counters == nil {
		rerunInstrumented(t, "actor", "internal/ledger")
		return
	}
	engine := newCoverage(t)

	// The check can fail: here the actor runs, but only before and after the race.
	engine.explore(t, race("", twoWait, "snapshot"))
	if missed := engine.missed(nil); !slices.ContainsFunc(missed, startsWith("actor/actor.go run: func")) ||
		slices.ContainsFunc(missed, startsWith("actor/engine.go Tally: func")) {
		t.Fatalf("a lone snapshot should reach Tally and not the actor, but it missed:\n%s", strings.Join(missed, "\n"))
	}

	engine = newCoverage(t)
	engine.explore(t, scenarios()...)
	missed := engine.missed(nil)
	for _, name := range engine.missed(exempt) {
		t.Errorf("no scenario reaches %s", name)
	}
	for _, name := range slices.Sorted(maps.Keys(exempt)) {
		if !slices.ContainsFunc(missed, startsWith(name)) {
			t.Errorf("the exemption %q is stale: the branch is reached, or has gone", name)
		}
	}
	t.Logf("counted %d of the engine's %d branches", len(engine)-len(missed), len(engine))
}

func startsWith(prefix string) func(string) bool {
	return func(name string) bool { return strings.HasPrefix(name, prefix) }
}

// explore judges random schedules of each scenario, and a few rounds more while
// a branch is missed. Trying every schedule a second time would take too long.
func (c coverage) explore(t *testing.T, all ...scenario) {
	for round := uint64(0); round < 5 && (round == 0 || len(c.missed(exempt)) > 0); round++ {
		for _, s := range all {
			s.around = c.during
			if _, err := sched.Sample(*seed+round, *samples, s.trial(t, realGate)); err != nil {
				t.Fatalf("%s: %v", s.name, err)
			}
		}
	}
}

// during notes the branches that the race runs.
func (c coverage) during(race func()) {
	for _, b := range c {
		*b.count = 0
	}
	race()
	for _, b := range c {
		b.reached = b.reached || *b.count > 0
	}
}

func (c coverage) missed(except map[string]string) (names []string) {
	excused := slices.Collect(maps.Keys(except))
	for _, b := range c {
		if !b.reached && !slices.ContainsFunc(excused, func(prefix string) bool { return strings.HasPrefix(b.name, prefix) }) {
			names = append(names, fmt.Sprintf("%s (line %d)", b.name, b.line))
		}
	}
	return names
}
