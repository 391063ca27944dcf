// Package bank moves money between two PostgreSQL databases by two-phase commit,
// and bounds what it has prepared with a [twopc.Budget]. Read it, from
// transfer.go on, as a pattern for a coordinator of your own.
//
// A transfer takes these steps:
//
//	admit → prepare 0 → prepare 1 → log the decision → commit 0 and 1 → forget it → release
//	            └───────────┴─ on any error → roll back 0 and 1 → release
//
// Only commits are logged. A prepared transaction with no entry in the log is
// presumed aborted, and the next run rolls it back.
//
// Each id has one row, which says whether its transfer is deferred, committed or
// rejected. Every path writes it through record.go, so a resend, a replay and a
// late statement cannot disagree.
//
// No error is taken to mean that a statement had no effect. Every step after
// the prepares can be repeated, and is, until the server confirms it.
package bank
