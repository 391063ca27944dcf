package observe

import (
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// A stack is return addresses, innermost first and padded with zeros. It is as
// deep as those of a profile.
type stack [32]uintptr

// mostOwnFrames is more than any limiter puts between its caller and a Watcher.
const mostOwnFrames = 16

// keepUsers keeps the frames from the first that is not a limiter's, and returns
// how many came before it.
func (s *stack) keepUsers(pcs []uintptr) (own int) {
	for own < len(pcs)-1 && inLimiter(pcs[own]) {
		own++
	}
	copy(s[:], pcs[own:])
	return own
}

// String lists the frames as a panic does.
func (s *stack) String() string {
	var text strings.Builder
	frames := runtime.CallersFrames(slices.DeleteFunc(slices.Clone(s[:]), func(pc uintptr) bool { return pc == 0 }))
	for more := true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		fmt.Fprintf(&text, "%s\n\t%s:%d\n", f.Function, f.File, f.Line)
	}
	return text.String()
}

// limiters are the packages that a stack does not start in, below the root
// module's path. Middleware is not one: its frame says who holds the permit.
var limiters = [...]string{".", "/adaptive.", "/backpressure.", "/bulkhead.", "/contrib/etcdgate.", "/telemetry."}

// verdicts remembers inLimiter's answers, since naming a frame costs more than
// capturing it.
var verdicts sync.Map

func inLimiter(pc uintptr) bool {
	if verdict, ok := verdicts.Load(pc); ok {
		return verdict.(bool)
	}
	frame, _ := runtime.CallersFrames([]uintptr{pc}).Next()
	module := strings.TrimSuffix(reflect.TypeFor[stack]().PkgPath(), "/internal/observe")
	verdict := !strings.HasSuffix(frame.File, "_test.go") &&
		slices.ContainsFunc(limiters[:], func(pkg string) bool { return strings.HasPrefix(frame.Function, module+pkg) })
	verdicts.Store(pc, verdict)
	return verdict
}
