package adaptive

import "github.com/permitgate/permitgate/adaptive/internal/control"

// A Reason says why a limit last moved. More may be added.
type Reason string

// The reasons.
const (
	ReasonInitial   Reason = "initial"    // it has not moved
	ReasonDemand    Reason = "demand"     // up: callers were waiting
	ReasonProbe     Reason = "probe"      // down for a moment, to see whether less does as well
	ReasonLatency   Reason = "latency"    // down: calls were slower at a higher limit
	ReasonOverload  Reason = "overload"   // down: calls were timing out or being refused
	ReasonNoResults Reason = "no_results" // calls end with no result to learn from, so the limit is not tuned
)

var reasons = [...]Reason{
	control.Initial: ReasonInitial, control.Demand: ReasonDemand, control.Probe: ReasonProbe,
	control.Latency: ReasonLatency, control.Overload: ReasonOverload, control.NoResults: ReasonNoResults,
}
