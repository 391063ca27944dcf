//go:build explore

package explore

import "slices"

const (
	held        = "new 1; try #1 1"
	oneWaits    = held + "; acquire #2 1"
	twoWait     = oneWaits + "; acquire #3 1"
	heavyBlocks = "new 2 bypass=0; try #1 1; acquire #2 2; acquire #3 1"

	// A waiter that joins by the word is in no plan until the actor has run again.
	replan = "; backlog"
)

// basicRaces are each also run against each of the controls.
var basicRaces = []scenario{
	race("release against the first waiter", held, "release #1", "acquire #2 1"),
	race("release against joining", oneWaits, "release #1", "acquire #3 1"),
	race("cancel against grant", oneWaits, "release #1", "cancel #2"),
	race("the exit of the actor against a new waiter", oneWaits, "cancel #2", "acquire #3 1"),
}

var controls = []string{"reset", "resize 2", "resize 0", "close"}

var mechanisms = []scenario{
	race("two tries for the last unit", "new 1", "try #1 1; release #1", "try #2 1; release #2"),
	race("two callers from idle to idle", "new 1", "acquire #1 1; release #1", "acquire #2 1 endless; release #2"),
	race("double release", "new 2; try #1 1; try #2 1; acquire #3 2", "release #1", "release #1"),
	race("a second release followed by a try", held, "release #1", "release #1; try #2 1"),
	race("a second release while the first needs the actor", held+"; drain #9", "release #1", "release #1; try #2 1"),
	race("a grant from the plan against an abort", twoWait+replan, "release #1", "cancel #2").handingOver(1),
	race("a grant from the plan against an abort behind it", twoWait+replan, "release #1; release #2", "cancel #3").handingOver(2),
	race("two releasers grant from one plan", "new 2; try #1 1; try #4 1; acquire #2 1; acquire #3 1"+replan, "release #1", "release #4").handingOver(2),
	race("two hand-overs", "new 2; try #1 1; try #4 1; acquire #2 1; acquire #3 1; acquire #5 1"+replan, "release #1", "release #4").handingOver(2),
	race("a hand-over against a shrink", "new 2; try #1 1; try #4 1; acquire #2 1; acquire #3 1"+replan, "release #1", "resize 1").handingOver(1),
	race("two joiners want one used request", twoWait+"; release #1", "acquire #4 1", "acquire #5 1"),
	race("the line moves against a hand-over from its old array", twoWait+"; acquire #4 1; acquire #5 1"+replan+"; acquire #6 1", "release #1", "backlog").handingOver(1),
	race("the first alarm against the clock", "new 1 wait=1; try #1 1", "acquire #2 1", "sleep 1").showing("#2 wait timeout"),
	race("the alarm against a join", "new 1 wait=1; try #1 1; acquire #2 1", "acquire #3 1", "sleep 1; sleep 1"),
	race("joins arrive out of ticket order", oneWaits, "acquire #3 1", "snapshot; acquire #4 1"),
	race("a join against the seal", oneWaits, "acquire #3 1", "resize 1; snapshot"),
	race("two joins for the last place in the queue", "new 1 queue=2; try #1 1; acquire #2 1", "acquire #3 1", "acquire #4 1"),
	race("a lighter waiter joins", "new 2; try #1 1; try #4 1; acquire #2 2", "acquire #3 1", "release #1"),
	race("an abort overtakes its acquire", held, "acquire #2 1", "cancel #2", "resize 1"),
	race("an abort overtakes its join", oneWaits, "acquire #3 1", "cancel #3"),
	race("a stale abort against a reused request", oneWaits, "cancel #2", "release #1; try #3 1; acquire #4 1"),
	race("the sweep of cancelled oldest waiters", twoWait, "cancel #3; cancel #2; release #1"),
	race("the sweep serves who was blocked", heavyBlocks+"; acquire #4 2", "cancel #4; cancel #2"),
	race("the nudge when the queue empties", oneWaits, "release #1", "resize 1"),
	race("max wait against grant", "new 1 wait=1; try #1 1; acquire #2 1", "release #1", "sleep 1"),
	race("max wait against cancel", "new 1 wait=1; try #1 1; acquire #2 1", "cancel #2; release #1", "sleep 1"),
	race("two tries for the last bypass", "new 3 bypass=1; try #1 1; acquire #2 3", "try #3 1", "try #4 1"),
	race("a bypass against the grant of the oldest waiter", "new 3 bypass=1; try #1 2; acquire #2 2; acquire #3 3", "release #1", "try #4 1; try #5 1"),
	race("a grant from the plan renews the bypass", "new 4 bypass=1; try #1 2; acquire #2 3; acquire #3 4; try #4 1",
		"release #1; release #4; try #5 1", "snapshot").handingOver(1),
	race("a blocking waiter leaves against a try", heavyBlocks, "cancel #2", "try #4 1"),
	race("drain against the last release", held, "drain #2", "release #1"),
	race("a cancelled drain against the last release", held+"; drain #2", "cancel #2", "release #1; try #3 1"),
	race("snapshots and tries while the word is sealed", held, "resize 2; try #2 1", "snapshot; try #3 1; snapshot"),
	race("a release while the word is sealed", held, "reset; snapshot", "release #1; try #2 1"),
	race("a shrink against the fast path", "new 2; try #1 1", "resize 1; snapshot", "try #2 1; release #1"),
	race("refill against a withholding reset", "new 2 tokens=0; acquire #1 1", "refill 1", "reset-available 0; refill 2"),
	race("a bare over-release against a waiter", "new 2 tokens=1; try #1 1", "release-units 3", "acquire #2 2"),
	race("a bare release against the permit that it covers", held, "release-units 1", "release #1"),
	race("a change too large for the word", "new 9223372036854775807; try #1 4611686018427387904; acquire #2 9223372036854775807",
		"try #3 17592186044416", "release #1"),
}

func scenarios() []scenario {
	all := append([]scenario{}, basicRaces...)
	for _, s := range basicRaces {
		for _, control := range controls {
			all = append(all, race(s.name+" and "+control, s.scene, s.callers[0], s.callers[1], control))
		}
	}
	return slices.Concat(all, mechanisms, priorities, shedding, movingLimits, gatherings, loans, regulation, shrinks)
}
