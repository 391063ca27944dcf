// Package telemetry is what reports on limiters have in common, whatever the
// metrics library. Use [Observe] to get events from a limiter that takes no
// observer, such as a cap or your own.
//
// The rest says what the modules contrib/promgate and contrib/otelgate report,
// so that they agree. You need it only to write another like them.
package telemetry
