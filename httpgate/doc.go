// Package httpgate limits how many HTTP requests are in progress at once. Use
// [Middleware] to protect a server with a gate, [BulkheadMiddleware] to give each
// tenant a limit of its own, and [Transport] to keep a client from flooding a
// server.
//
// How long and how many requests may wait is set on the gate or the bulkhead.
// A server should bound both, so that it refuses what it cannot serve in time.
//
// The constructors panic on a nil or bad argument or option, with an error that
// matches [permitgate.ErrInvalidConfig].
package httpgate
