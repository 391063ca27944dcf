// Package ledger is the gate's rules as a state machine. It has no goroutine, lock
// or timer: an actor owns a [Ledger], gives it a clock, and feeds it one message at
// a time.
//
//	rules.go      the settings
//	tally.go      the counts, and who is admitted, refused or made to wait
//	order.go      the order of service: who is next, who is put out, who is due
//	gathering.go  when light callers are held back for a heavy waiter
//	rounds.go     when a standing queue starts to shed, and whom
//	loan.go       the units that are added while callers wait
//	line.go       the waiters of one priority, and search.go finds one that fits
//	ledger.go     what each acquire and release does, and limits.go each change
//	plan.go       what the ledger decides ahead of time, for callers to carry out
//
// Rule numbers are those of docs/rules.md.
package ledger
