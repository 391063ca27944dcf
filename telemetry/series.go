package telemetry

import "github.com/permitgate/permitgate"

// A Level is one figure of [permitgate.Levels], as a metric. Fields may be added.
type Level struct {
	Name, Unit, Help string // as OpenTelemetry writes them
	// Shared is set if every process reports the same figure, which therefore
	// must not be summed.
	Shared bool
	// Read returns the figure, and whether the limiter has one.
	Read func(permitgate.Levels) (int64, bool)
}

// Levels describes every figure of [permitgate.Levels].
func Levels() []Level {
	type levels = permitgate.Levels
	return []Level{{
		Name: "permitgate.capacity", Unit: "{unit}", Help: "Units that can be active at once.",
		Read: func(l levels) (int64, bool) { return l.Capacity, true },
	}, {
		Name: "permitgate.active", Unit: "{unit}", Help: "Units that are held or withheld.",
		Read: func(l levels) (int64, bool) { return l.Active, true },
	}, {
		Name: "permitgate.withheld", Unit: "{unit}", Help: "Units that the limiter itself keeps back.",
		Read: func(l levels) (int64, bool) { return l.Withheld, true },
	}, {
		Name: "permitgate.lent", Unit: "{unit}", Help: "Units lent beyond the configured capacity.",
		Read: func(l levels) (int64, bool) { return l.Lent, true },
	}, {
		Name: "permitgate.shared.limit", Unit: "{unit}", Help: "Units that can be active over all processes.", Shared: true,
		Read: func(l levels) (int64, bool) { return l.SharedLimit, l.SharedLimit > 0 },
	}, {
		Name: "permitgate.pending", Unit: "{waiter}", Help: "Callers that wait for units.",
		Read: func(l levels) (int64, bool) { return int64(l.Pending), true },
	}, {
		Name: "permitgate.queue.capacity", Unit: "{waiter}", Help: "Callers that may wait at once.",
		Read: func(l levels) (int64, bool) { return int64(l.QueueCapacity), l.QueueCapacity != permitgate.Unbounded },
	}, {
		Name: "permitgate.partition.count", Unit: "{partition}", Help: "A bulkhead's partitions, or its keys in use.",
		Read: func(l levels) (int64, bool) { return int64(l.Partitions), true },
	}, {
		Name: "permitgate.dry_run", Unit: "{limiter}", Help: "Is 1 while the limit is tried and not enforced.",
		Read: func(l levels) (int64, bool) { return 1, l.DryRun },
	}}
}

// Outcomes lists what [permitgate.OutcomeOf] can return, so that counters can
// start at 0. Names may be added, and their order may change.
func Outcomes() []string {
	return []string{
		"admitted",
		// The limiter, or the caller's key, is overloaded.
		"unavailable", "queue_full", "wait_timeout", "shed", "limit_exceeded", "too_many_keys", "key_limit",
		// The caller left.
		"canceled", "deadline_exceeded",
		// The limiter's owner sent the caller away.
		"reset", "closed",
		// The call was a mistake, or its error has no name of its own.
		"too_heavy", "invalid_weight", "duplicate_id", "other",
	}
}

// WaitBuckets returns a histogram's bounds for waits, in seconds. Most waits are
// far shorter than a request.
func WaitBuckets() []float64 {
	return []float64{0.0001, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30}
}

// HoldBuckets returns a histogram's bounds for holds, in seconds. A prepared
// transaction can be held far longer than a request.
func HoldBuckets() []float64 {
	return []float64{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300}
}
