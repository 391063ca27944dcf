// Package adaptive limits concurrency without being told a number. Put one [Limiter]
// around a whole server, or in front of a database or a service whose capacity you do
// not know.
//
// It judges each [permitgate.Request.Route] apart, and limits one only on evidence: its
// calls have become late or fail, and fare better when there are fewer of them. Routes
// with one bottleneck then share one limit, which stays where the most work gets done,
// and each [permitgate.Request.Key] gets a fair share of it. Streams and hung calls do
// not count against a limit.
//
// It works wherever a [permitgate.Limiter] does. For a bound that must hold exactly, add
// [WithMaxLimit] or use a gate. docs/adaptive.md explains how it works.
package adaptive
