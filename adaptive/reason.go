package adaptive

// A Reason says why the limit last moved. More may be added.
type Reason string

// The reasons.
const (
	ReasonInitial  Reason = "initial"  // it has not moved
	ReasonDemand   Reason = "demand"   // up: callers were waiting
	ReasonProbe    Reason = "probe"    // down for a moment, to see whether less does as well
	ReasonLatency  Reason = "latency"  // down: a higher limit only made calls slower
	ReasonOverload Reason = "overload" // down: calls were timing out or being refused
)
