// Package httpgate limits how many HTTP requests are in progress at once, with
// any [permitgate.Limiter]. Use [Limit] to protect a server, and [LimitTransport]
// to keep a client from flooding one. With [WithKey] and a keyed bulkhead, each
// tenant or host has a limit of its own.
//
// How long and how many requests may wait is set on the limiter. A server should
// bound both, so that it refuses what it cannot serve in time. A wait that nothing
// bounds ends after 30 seconds.
//
// The constructors panic on a nil or bad argument or option, with an error that
// matches [permitgate.ErrInvalidConfig].
package httpgate
