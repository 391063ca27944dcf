//go:build explore

package explore

import "fmt"

// The races of the rules that the other limiters are built on, and of those that
// keep time.

const (
	// Waiter 2 needs the whole gate. It has been passed 16 times, which starts a rest.
	resting   = "new 2 gather; try #1 1; acquire #2 2; churn 16"
	rested    = resting + "; churn 1; sleep 15"
	gathering = rested + "; churn 1" // the window is open for a millisecond

	// The same with light callers that had to wait. Each release lets the next one pass.
	crowded = "new 2 gather; try #1 1; acquire #2 2; churn 15; try #3 1; acquire #4 1; acquire #5 1; acquire #6 1; acquire #7 2; release #3; sleep 15"
)

// stalling is a gate whose next pass opens a window of 256 ms, after that many of them.
func stalling(stalls int) string {
	scene := resting
	for i := range 8 + stalls {
		window := 1 << min(i, 8)
		scene += fmt.Sprintf("; sleep %d; churn 1; sleep %d; churn 1", 15*window, window)
	}
	return scene + "; sleep 3840"
}

var gatherings = []scenario{
	race("the pass that starts a rest against another", "new 3 gather; try #1 1; acquire #2 3; churn 15", "try #3 1", "try #4 1").
		then("release #3; release #4; sleep 15; try #5 1; try #6 1"),
	race("the end of a rest against a pass", resting+"; churn 1; sleep 14", "try #3 1; release #3; try #4 1", "sleep 1").showing("#4 ok", "#4 unavailable"),
	race("two tries for the last pass", "new 3 gather; try #1 1; acquire #2 3; churn 16; sleep 15", "try #3 1", "try #4 1").
		showing("#3 unavailable", "#4 unavailable"),
	race("the end of a window against the release that would serve it", gathering+"; acquire #3 1", "release #1", "sleep 1").showing("#2 ok", "#3 ok"),
	race("a window against its waiter's abort", gathering+"; acquire #3 1; acquire #4 2", "cancel #2", "try #5 1").showing("#3 ok"),
	race("a window against a higher priority", gathering, "acquire #3 2 p=1; release #3", "release #1").showing("#2 ok", "#3 ok"),
	race("a window against a shrink below its waiter", "new 2 gather weight=2; try #1 1; acquire #2 2; churn 16; sleep 15; churn 1", "resize 1; resize 2", "try #3 1").
		showing("#3 ok", "#3 unavailable"),
	race("a brief window on a crowded gate against releases", crowded, "release #4; release #5", "release #1").showing("#2 ok"),
	race("the queue empties in a rest against a join", rested+replan, "release #1; shrink #2 1; try #4 1; release #4; try #5 1", "acquire #3 2").
		handingOver(1),
	race("the newest against a higher priority that took the first place in a window",
		"new 2 gather shed; try #1 1; acquire #2 2; acquire #8 2; churn 20; sleep 15; churn 1; acquire #3 2 p=1", "acquire #4 1 p=1", "snapshot"),
	race("the newest against a first waiter that starves", "new 2 gather shed; try #1 1; acquire #2 2; acquire #8 2; churn 20", "try #3 1; release #3; try #4 1", "acquire #5 2"),
	race("passes of a lone starving waiter against a join", "new 2 gather shed; try #1 1; acquire #2 2; churn 17", "try #3 1; release #3; try #4 1", "acquire #5 2"),
	race("the pass that opens a long window against another", stalling(0), "try #3 1", "try #4 1").showing("#3 unavailable", "#4 unavailable"),
	race("the middle of a long window against a release", stalling(0)+"; try #3 1; sleep 127", "release #3", "sleep 1").then("sleep 128; churn 1; sleep 3840; churn 2"),
	race("the stall that doubles a window against the release that would serve it", stalling(3)+"; churn 1; acquire #3 1; sleep 255", "release #1", "sleep 1").
		showing("#2 ok", "#3 ok"),
}

const (
	// The gate has a capacity of 4 and a ceiling of 7, and a refill adds 2.
	lendsFull = "new 4 bypass=0 every=1 refill=1 lend=3; try #1 3; try #2 1"
	queued    = lendsFull + "; acquire #3 1"
	lent      = queued + "; sleep 1"                  // #3 holds a lent unit
	saved     = lendsFull + "; acquire #3 4; sleep 1" // two lent units are free for #3
)

var loans = []scenario{
	race("an acquire against a refill", lendsFull, "acquire #3 1", "sleep 1").showing("#3 ok"),
	race("a second acquire against a refill", queued, "sleep 1", "acquire #4 1").showing("#4 ok"),
	race("a try against a refill", queued, "sleep 1", "try #4 1; snapshot"),
	race("a release against a refill", queued, "sleep 1", "release #2").handingOver(1),
	race("a cancel against a refill", queued, "sleep 1", "cancel #3").showing("#3 ok", "#3 context done"),
	race("a close against a refill", queued, "sleep 1", "close").showing("#3 ok", "#3 closed"),
	race("a reset against a refill", queued, "sleep 1", "reset").showing("#3 ok", "#3 reset"),
	race("a release against a refill of withheld units", "new 4 tokens=1 bypass=0 every=1 refill=1 lend=3; try #1 1; acquire #2 1", "sleep 1", "release #1; try #3 1").
		handingOver(1),
	race("a try against a loan's return", lent, "release #3", "try #4 1; snapshot"),
	race("an acquire against a loan's return", lent, "release #3; snapshot", "acquire #4 1").showing("#4 ok"),
	race("a drain against a loan's return", lent, "release #3; release #2; release #1", "drain #4; snapshot"),
	race("a newcomer against the grant that ends a loan", saved, "release #1", "try #4 1; snapshot; acquire #5 1").handingOver(1),
	race("a release against a cancel, with units saved up", saved, "cancel #3", "release #1; snapshot"),
	race("an acquire against a cancel, with units saved up", saved, "cancel #3", "acquire #4 2").showing("#4 ok"),
	race("a release against a reset, with units saved up", saved, "reset-available 0", "release #1").showing("#3 ok", "#3 reset"),
}

var regulation = []scenario{
	race("a refusal against a grant", oneWaits, "release #1", "limits 0 refuse; try #3 1").showing("#2 ok", "#2 refused", "#3 refused"),
	race("a refusal against a join", oneWaits, "acquire #3 1", "limits 0 refuse; limits 1").showing("#3 refused"),
	race("a refusal of the heavy against the fast path", "new 3", "try #1 2; release #1; try #2 1", "limits 1 max=3 refuse").showing("#1 ok", "#1 refused", "#2 ok"),
	race("a lower max weight against the fast path", "new 3", "try #1 2; release #1; try #2 1", "limits 3 max=1").showing("#1 ok", "#1 too heavy", "#2 ok"),
	race("strictness against a pass", "new 2 gather; try #1 1; acquire #2 2", "limits 2 strict", "try #3 1").showing("#3 ok", "#3 unavailable"),
	race("a waiter comes to fit the capacity against a try", "new 2 bypass=0 weight=3; try #1 1; acquire #2 3", "resize 3", "try #3 1").
		showing("#3 ok", "#3 unavailable"),
	race("a waiter that outweighs the capacity joins against a hand-over", "new 3 bypass=0 weight=4; try #1 2; acquire #2 2"+replan, "release #1; try #4 1", "acquire #3 4").
		showing("#4 ok").handingOver(1),
	race("the last release against a newcomer, with a waiter to run alone", "new 2 weight=9 alone; try #1 1; acquire #2 9", "release #1", "try #3 1").
		showing("#2 ok", "#3 ok", "#3 unavailable"),
	race("two callers want to run alone", "new 1 weight=9 alone", "try #1 9; release #1", "acquire #2 5; snapshot").showing("#1 ok", "#1 unavailable", "#2 ok"),
}

var shrinks = []scenario{
	race("a shrink against its release", "new 4; try #1 3; try #2 1; acquire #3 2", "shrink #1 1; snapshot", "release #1; snapshot").showing("#3 ok"),
	race("two shrinks of one permit", "new 4; try #1 4", "shrink #1 1; snapshot", "shrink #1 2; try #2 2").showing("#2 ok"),
	race("a shrink to nothing against a drain", "new 2; try #1 2", "shrink #1 0; release #1; try #2 2", "drain #3"),
}
