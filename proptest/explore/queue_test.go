//go:build explore

package explore

const (
	fullOfLow = "new 1 queue=1; try #1 1; acquire #2 1 p=-1"

	// Waiter 9 never fits, so the queue stands while churn counts off the rounds.
	// The try ends one more, and the grant that ends the tenth is the switch.
	standing       = " weight=9 shed; acquire #9 9 p=-1; churn "
	beforeSwitch   = "new 1" + standing + "8; try #1 1; acquire #2 1; acquire #3 1; acquire #4 1; cancel #9"
	twoBeforeIt    = "new 1" + standing + "7; try #1 1; acquire #2 1; acquire #3 1; acquire #4 1; cancel #9"
	fullAtTheBrink = "new 1" + standing + "8; try #1 1; acquire #2 1; acquire #3 1; cancel #9; resize-queue 2"
	shedsNow       = "new 1" + standing + "10; try #1 1"

	// Enough of them that a search takes every kind of turn.
	elders = "; acquire #10 2 age=9; acquire #11 1 age=2; acquire #12 2 age=7; acquire #13 2 age=1; acquire #14 1 age=4; acquire #15 2 age=5"
)

var priorities = []scenario{
	race("putting out against a grant", fullOfLow, "release #1", "acquire #3 1").showing("#2 ok", "#2 queue full", "#3 ok").handingOver(1),
	race("putting out against an abort", fullOfLow, "cancel #2", "acquire #3 1").showing("#2 context done", "#2 queue full"),
	race("putting out against a grant and an abort", fullOfLow, "release #1", "cancel #2", "acquire #3 1").
		showing("#2 ok", "#2 context done", "#2 queue full").handingOver(1),
	race("putting out against the max wait", "new 1 queue=1 wait=1; try #1 1; acquire #2 1 p=-1", "acquire #3 1", "sleep 1").
		showing("#2 wait timeout", "#2 queue full"),
	race("two joiners put out one waiter", fullOfLow, "acquire #3 1", "acquire #4 1").showing("#3 queue full", "#4 queue full"),
	race("putting out one that has just joined", "new 1 queue=3; try #1 1; acquire #2 1; acquire #3 1 p=-1", "acquire #4 1 p=-1", "screen 1; acquire #5 1").
		showing("#4 queue full"),
	race("a higher priority joins against a planned hand-over", twoWait+replan, "release #1", "acquire #4 1 p=1").showing("#2 ok", "#4 ok").handingOver(1),
	race("the highest priority joins as its line runs out", held+"; acquire #2 1 p=1; acquire #3 1", "release #1; release #2", "acquire #4 1 p=1").
		showing("#3 ok", "#4 ok").handingOver(1),
	race("a newcomer outranks those left after a hand-over", "new 3 bypass=0; try #1 2; acquire #2 2 p=1; acquire #3 3 p=-1", "release #1", "try #4 1").
		showing("#4 ok", "#4 unavailable").handingOver(1),
	race("a joiner renews the passes against a try", "new 3 bypass=1; try #1 1; acquire #2 3; try #3 1", "acquire #4 3 p=1", "try #5 1").
		showing("#5 ok", "#5 unavailable"),
	race("the max wait of a low priority against a higher joiner", "new 1 wait=1; try #1 1; acquire #2 1 p=-1", "acquire #3 1 p=1", "sleep 1").
		showing("#2 wait timeout", "#3 wait timeout"),
	race("the backlog against a hand-over", "new 3; try #1 3; acquire #2 2; acquire #3 3"+replan, "release #1", "backlog").handingOver(1),
	race("the backlog against the first waiter", held, "acquire #2 1", "backlog"),
	race("putting out across a vacancy", "new 1; try #1 1; acquire #2 1; acquire #3 1; acquire #4 1; cancel #3; resize-queue 2", "acquire #5 1 p=1", "acquire #6 1 p=1").
		showing("#4 queue full", "#2 queue full"),
}

var shedding = []scenario{
	race("the switch against a hand-over", twoBeforeIt, "release #1; release #2; release #3", "snapshot").showing("#3 ok", "#4 ok").handingOver(1),
	race("the switch against a join", beforeSwitch, "release #1", "acquire #5 1").showing("#2 ok"),
	race("the switch against an abort", beforeSwitch, "release #1", "cancel #2").showing("#2 ok", "#3 ok", "#4 ok"),
	race("the switch against putting out", fullAtTheBrink, "release #1", "acquire #5 1 p=1").showing("#2 ok", "#3 queue full", "#5 ok"),
	race("the switch against a higher priority and a planned hand-over", twoBeforeIt, "release #1; release #2", "acquire #5 1 p=1").
		showing("#3 ok", "#5 ok").handingOver(1),
	race("the queue empties before the switch against a join", "new 1"+standing+"7; try #1 1; acquire #2 1; cancel #9",
		"release #1", "acquire #3 1").then("acquire #4 1; acquire #5 1").handingOver(1),
	race("shedding a latecomer against its abort", "new 1"+standing+"10; acquire #2 2; churn 5", "try #3 1", "cancel #2").showing("#2 shed", "#2 context done"),
	race("shedding the burst against a resize that would serve it", "new 1"+standing+"63", "try #3 1", "resize 10").showing("#9 shed", "#9 ok"),
	race("a heavy first waiter gathers units against the newest", "new 2 bypass=0"+standing+"18; try #1 1; try #4 1; acquire #2 2", "release #1", "acquire #3 1").
		showing("#3 ok"),
	race("a unit is freed just after the newest has taken the first place", "new 2 bypass=0"+standing+"18; try #1 1; try #4 1; acquire #2 2",
		"snapshot; release #1", "acquire #3 2"),
	race("the newest that fits passes a heavy first waiter", "new 3"+standing+"27; try #1 2; try #4 1; acquire #2 1; acquire #3 2; acquire #5 3", "release #1", "cancel #3").
		showing("#2 ok", "#3 ok"),
	race("requests under way join against a hand-over", shedsNow+"; acquire #2 1; acquire #3 1; acquire #6 1", "release #1", "acquire #4 1 age=5", "acquire #5 1 age=1").
		showing("#6 ok", "#4 ok"),
	race("the eldest that fits passes elders that do not", shedsNow+elders, "release #1", "cancel #14").showing("#14 ok", "#11 ok"),
	race("a spared waiter outlasts its patience against its abort", "new 2 gather"+standing+"20; try #1 1; acquire #2 2; churn 12", "try #3 1", "cancel #2").
		showing("#2 context done"),
}

var movingLimits = []scenario{
	race("a waiter within the max weight goes through a shrink to 0", "new 1 weight=1; try #1 1; acquire #2 1", "release #1", "resize 0; resize 1").
		showing("#2 ok").handingOver(1),
	race("a newcomer within the max weight meets a shrink to 0", "new 1 weight=2", "acquire #1 1; try #2 3", "resize 0; resize 1").showing("#1 ok", "#2 too heavy"),
	race("a shrink fails a heavy waiter against its grant", "new 2; try #1 2; acquire #2 2; acquire #3 1", "release #1", "resize 1").
		showing("#2 ok", "#2 too heavy"),
	race("lowering the queue's bound against a join", oneWaits, "acquire #3 1", "resize-queue 1; snapshot").showing("#3 queue full"),
	race("raising the queue's bound against two joins", "new 1 queue=1; try #1 1; acquire #2 1", "acquire #3 1", "acquire #4 1", "resize-queue 2").
		showing("#3 queue full", "#4 queue full"),
	race("putting out above a lowered bound", twoWait, "acquire #4 1 p=1", "resize-queue 1; snapshot").showing("#3 queue full"),
	race("the controls against close", "new 1", "close", "resize-queue 1; resize 2; reset"),
}
