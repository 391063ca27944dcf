package telemetry

import "github.com/permitgate/permitgate"

// HasLevels reports whether l has levels to read. Every [permitgate.Rehearsal] is a Leveler,
// but one around a chain would read as a limit of 0 with nothing in use. A metrics package
// should refuse to watch it.
func HasLevels(l permitgate.Leveler) bool { return hasLevels(l) }

func hasLevels(l any) bool {
	_, isRehearsal := l.(*permitgate.Rehearsal)
	if _, isLeveler := l.(permitgate.Leveler); isLeveler && !isRehearsal {
		return true
	}
	wrapper, ok := l.(interface{ Unwrap() []permitgate.Limiter })
	return ok && len(wrapper.Unwrap()) == 1 && hasLevels(wrapper.Unwrap()[0])
}
