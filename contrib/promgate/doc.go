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
// It also records these, of which the last two need [WithMostRefused]:
//
//	permitgate_dry_run_refusals_total   counter, by permitgate_outcome
//	permitgate_most_refused_keys        gauge, by permitgate_key and permitgate_dry_run
//	permitgate_most_refused_routes      gauge, by permitgate_route and permitgate_dry_run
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
//	permitgate_dry_run           1, while a watched [permitgate.Rehearsal] is not enforcing
//
// All have the label permitgate_name. The outcome is [permitgate.OutcomeOf]'s,
// the priority is its number, and the key is empty without [WithKeyLabel].
// The file alerts.yml has alerting rules for them, and dashboard.json is for Grafana.
package promgate
