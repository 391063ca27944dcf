// Package permitgate is admission control. It keeps a database or a service from
// taking on more work at once than it can finish.
//
// A [Gate] hands out weighted permits. Callers that find it full wait in a
// queue, by priority and then in arrival order, for as long as their context and
// the gate's options allow. A [Cap] is a counter that refuses and never queues.
// Both admit with one compare-and-swap when there is room, and neither needs
// closing. All methods are safe from any goroutine.
//
// Both are a [Limiter], as are the limit that tunes itself in package adaptive
// and the limit for each tenant in package bulkhead. [Run] and [Acquire] work
// with any of them, and so does package httpgate. [Chain] combines them, and
// [DryRun] tries one out without refusing anybody.
//
// Tell errors apart with [errors.Is]. Every refusal for load matches
// [ErrOverloaded]; a context's error comes back unwrapped.
package permitgate
