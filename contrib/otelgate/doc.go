// Package otelgate reports gates, caps, two-phase commit budgets, bulkheads and
// backpressure gates as OpenTelemetry metrics. Use it to graph how full a
// limiter is, how long callers wait, and why they are refused.
//
// Make a [Metrics] for each limiter. Give its observer to the limiter's
// constructor, and then the limiter to one of its Watch methods.
//
// The observer records:
//
//	permitgate.acquires         {acquire}    counter, by permitgate.outcome
//	permitgate.wait.duration    s            histogram, by permitgate.outcome
//	permitgate.hold.duration    s            histogram
//
// A Watch method reads one snapshot for each collection, and reports those of
// these up-down counters that apply:
//
//	permitgate.capacity         {unit}
//	permitgate.active           {unit}
//	permitgate.withheld         {unit}
//	permitgate.lent             {unit}
//	permitgate.pending          {waiter}
//	permitgate.queue.capacity   {waiter}
//	permitgate.partition.count  {partition}
//
// All have the attribute permitgate.name. The outcome is admitted, unavailable,
// queue_full, wait_timeout, limit_exceeded, too_many_keys, too_heavy,
// invalid_weight, duplicate_id, reset, closed, canceled, deadline_exceeded or
// other. No key, transaction id or error text ever becomes an attribute, so
// clients cannot add series.
package otelgate
