// Package bulkhead keeps a noisy key from hurting the others. Use it instead of
// a single [permitgate.Gate] when one tenant, host or queue could otherwise take
// every permit.
//
// Each key belongs to a partition, which is a gate with its own capacity and
// queue. [NewKeyed] gives every key a partition while it is in use, and [New]
// hashes keys onto a fixed number. [WithTotal] adds a limit over all of them.
//
// The errors are those of package permitgate, and [ErrTooManyKeys]. No error or
// event contains a key. All methods are safe from any goroutine, and a bulkhead
// owns no goroutine or timer while nobody waits.
package bulkhead
