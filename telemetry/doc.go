// Package telemetry helps to report on limiters, whatever the metrics library. Use
// [Observe] to get events from a limiter that takes no observer, such as a cap or your own.
//
// The rest of the package defines what the modules contrib/promgate and contrib/otelgate
// report, so that they agree. You need it only to write another module like them.
package telemetry
