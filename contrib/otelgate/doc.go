// Package otelgate reports any limiter as OpenTelemetry metrics. Use it to graph
// how full a limiter is, how long callers wait, and why they are refused. With
// Prometheus's own client, use contrib/promgate instead.
//
// Make a [Metrics] for each limiter. Give its observer to the limiter's
// constructor, and then the limiter to [Metrics.Watch].
//
// The observer records:
//
//	permitgate.acquires         {acquire}    counter, by permitgate.outcome
//	permitgate.wait.duration    s            histogram, by permitgate.outcome
//	permitgate.hold.duration    s            histogram
//	permitgate.dry_run.refusals {acquire}    counter, by permitgate.outcome
//
// With [WithMostRefused] it also records these gauges, by permitgate.dry_run:
//
//	permitgate.most_refused.keys    {acquire}    by permitgate.key
//	permitgate.most_refused.routes  {acquire}    by permitgate.route
//
// Each collection reads these, which are up-down counters except for the last:
//
//	permitgate.capacity         {unit}       moves in a limiter that tunes itself
//	permitgate.capacity.reason  {limiter}    1, with why it last moved as permitgate.reason
//	permitgate.active           {unit}
//	permitgate.withheld         {unit}
//	permitgate.lent             {unit}
//	permitgate.pending          {waiter}
//	permitgate.queue.capacity   {waiter}     if the queue is bounded
//	permitgate.partition.count  {partition}
//	permitgate.dry_run          {limiter}    1, while a watched [permitgate.Rehearsal] is not enforcing
//	permitgate.shared.limit     {unit}       a gauge, if processes share the limit
//
// All have the attribute permitgate.name. The outcome is
// [permitgate.OutcomeOf]'s. Unless you ask for the most refused, no key, route,
// transaction id or error text becomes an attribute, so clients cannot add series.
package otelgate
