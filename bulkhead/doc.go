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

// A call that finds room and nobody waiting takes it alone. Any other is a message
// to the bulkhead's one actor, which keeps a gate's ledger for the total and for
// each partition with waiters. In reading order:
//
//	partition.go, total.go  the two stages, as callers see them
//	admit.go                what a caller does alone: take, refuse, give
//	call.go                 how it waits for the actor
//	actor.go, publish.go    the loop: handle messages; then publish and reply
//	books.go                how a call moves from its key's ledger to the total's
//	deadlines.go            what happens as time passes
//	shares.go               the total's order under fair shares
//	keyed.go, hashed.go     from a key to its partition
//
// A partition's lock comes before the total's, and nobody holds two partitions'.
// The actor takes both kinds, so nobody posts a message under either.
