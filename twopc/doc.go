// Package twopc bounds the transactions that a two-phase commit coordinator has
// prepared in its databases. It imports no database driver.
//
// A prepared transaction keeps its locks until someone commits it or rolls it
// back, whatever becomes of the call, the connection or the process that made
// it. A limit that is released when the call returns, as by [permitgate.Cap.Do],
// can therefore read empty while the database fills up. A [Budget] ties each
// slot to a transaction id instead:
//
//  1. At start-up, [Budget.Adopt] every transaction that an earlier run left.
//  2. [Budget.Admit] a transaction before its first participant prepares.
//  3. [Budget.Release] it once every participant is known to have committed or
//     rolled back. While that is in doubt, keep the slot and keep trying.
package twopc
