// Package adaptive limits concurrency without being told a number. Use it in
// front of a database or a service whose capacity you do not know, or that
// changes through the day.
//
// While callers have to wait, a [Limiter] tries a higher or a lower limit now and
// then, and keeps the one that gets the most work done without making it slower.
// Beneath it is a [permitgate.Gate] that sheds, so it has weights, priorities and
// observers, and works wherever a [permitgate.Limiter] does.
//
// It learns from the duration and the result of each call, so a call should be
// one piece of work on the backend. For streams and long polls, or a bound that
// must hold exactly, use a gate.
package adaptive
