// Package grpcgate limits how many calls a gRPC server handles at once. Use
// [UnaryServerInterceptor] and [StreamServerInterceptor] with a gate, or
// [UnaryServerBulkheadInterceptor] and [StreamServerBulkheadInterceptor] to give
// each tenant a limit of its own. Install both of a pair: neither sees the other's
// calls.
//
// How long and how many calls may wait is set on the gate or the bulkhead. A
// server should bound both, so that it refuses what it cannot serve in time.
//
// The constructors panic on a nil argument or option, with an error that matches
// [permitgate.ErrInvalidConfig].
package grpcgate
