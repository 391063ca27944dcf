// Package bulkhead keeps a noisy key from hurting the others. Use it instead of
// a single [permitgate.Gate] when one tenant, host or queue could otherwise take
// every permit.
//
// Each key belongs to a partition, which follows a gate's rules with its own
// capacity and queue. [NewKeyed] gives every key a partition while it is in use,
// and [New] hashes keys onto a fixed number. [WithTotal] adds a second stage over
// all of them, which [WithFairShare] divides. Every limit can change while it runs.
//
// The errors are those of package permitgate, and [ErrTooManyKeys]. No error
// contains a key. All methods are safe from any goroutine, and a bulkhead owns no
// goroutine or timer while nobody waits.
package bulkhead

// A call that finds room takes it alone (admit.go, partition.go, total.go). Any
// other is a message to the bulkhead's one actor (actor.go, call.go), whose books
// (books.go) keep a ledger for the total and for each partition with waiters.
