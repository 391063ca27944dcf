// Package grpcgate limits how many gRPC calls are in progress at once, with any
// [permitgate.Limiter]. Use [LimitUnary] and [LimitStream] on a server, and
// [LimitUnaryClient] and [LimitStreamClient] on a client. Install both of a pair:
// neither sees the other's calls. [Tap] spares a full server the decoding of
// calls that it would refuse.
//
// How long and how many calls may wait is set on the limiter. A server should
// bound both, so that it refuses what it cannot serve in time. A wait that nothing
// bounds ends after 30 seconds.
//
// The constructors panic on a nil or bad argument or option, with an error that
// matches [permitgate.ErrInvalidConfig].
package grpcgate
