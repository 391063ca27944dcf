// Package promgate reports any limiter to Prometheus, through client_golang. Use
// it to graph how full a limiter is, how long callers wait, and why they are
// refused. With OpenTelemetry, use contrib/otelgate instead.
//
// Make a [Collector] for each limiter. Give its observer to the limiter's
// constructor, then the limiter to [Collector.Watch], and register it.
//
// The observer records these, by permitgate_priority and permitgate_key:
//
//	permitgate_acquires_total           counter, by permitgate_outcome
//	permitgate_wait_duration_seconds    histogram, by permitgate_outcome
//	permitgate_hold_duration_seconds    histogram
//
// Each scrape reads these gauges:
//
//	permitgate_capacity          units; it moves in a limiter that tunes itself
//	permitgate_capacity_reason   1, with why it last moved as permitgate_reason
//	permitgate_active            units
//	permitgate_withheld          units
//	permitgate_lent              units
//	permitgate_shared_limit      units over all processes, if the limit is shared
//	permitgate_pending           waiters
//	permitgate_queue_capacity    waiters, if the queue is bounded
//	permitgate_partitions        partitions, or keys in use
//
// All have the label permitgate_name. The outcome is [permitgate.OutcomeOf]'s,
// the priority is its number, and the key is empty without [WithKeyLabel].
// The file alerts.yml has alerting rules for them.
package promgate
