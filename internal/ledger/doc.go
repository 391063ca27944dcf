// Package ledger is the gate's rules as a state machine. It has no goroutine,
// lock or clock: an actor owns a [Ledger], and feeds it one message at a time.
//
//	tally.go   the counts, and who is admitted, refused or made to wait
//	order.go   the order of service: who is next, who is put out, who is due
//	rounds.go  when a standing queue starts to shed, and whom
//	line.go    the waiters of one priority, and search.go finds one that fits
//	ledger.go  what each message does
//	plan.go    what the ledger decides ahead of time, for callers to carry out
//
// Rule numbers are those of docs/rules.md.
package ledger
