package permitgate

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A Rehearsal is a limiter that can be switched between a dry run and enforcing. Make
// one with [DryRun]. Its methods are safe from any goroutine.
type Rehearsal struct {
	limiter Limiter
	// usable is false for a nil limiter. No dry run starts then, so that the mistake shows
	// at the first call and not on the day that the limit is enforced.
	usable bool
	// asksForDone is true if the limiter is known to ask for its context's Done before it
	// blocks. For any other limiter, a timer ends the real call's pause.
	asksForDone bool

	run       atomic.Pointer[dryRun] // nil while enforcing; written under switching
	switching sync.Mutex

	asking atomic.Int64 // stand-ins that the limiter has yet to answer
}

// A dryRun lasts until the limit is next enforced.
type dryRun struct {
	ctx context.Context // the parent of every stand-in's context
	end context.CancelFunc
}

// DryRun returns a limiter that delays, refuses and cancels nobody, and shows what l would
// have done. [Rehearsal.Enforce] switches it over.
//
// Each call starts at once, and a stand-in goes through l in its place. The stand-in
// waits as the call would have, until the call's deadline at most, and then holds its units
// for as long as the real work took. So l's levels, observers and metrics show what would
// be, and each [RefuseEvent] has DryRun set. At most 4,096 stand-ins wait, each on a
// goroutine. Any more count as refused with [ErrQueueFull]. One that has waited keeps its
// goroutine while it holds units.
//
// Stand-ins take real units, so a caller that uses l directly competes with them.
//
// A limit that tunes itself cannot see what a lower limit would do to the backend. In a
// dry run it applies only its greatest limit, even to callers that do not come through
// the dry run. So wrap such a limiter once, and make all calls through the result.
//
// A panic of l or of its observers is logged, and reaches no caller. If l is your own and
// blocks without watching its context, each call pauses for up to a millisecond. A nil l
// refuses every call with [ErrInvalidConfig].
func DryRun(l Limiter) *Rehearsal {
	if v := reflect.ValueOf(l); l == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		l = constant{errNoLimiter}
	}
	fixed, _ := l.(constant)
	r := &Rehearsal{limiter: l, usable: fixed.err == nil, asksForDone: isOurs(l)}
	r.Enforce(false)
	return r
}

// isOurs reports whether the limiter, and every limiter that it wraps, comes from this
// library. It goes by the package of the type and not by its methods, since a user's type
// gains a gate's methods by embedding one, and can still block in an Enter of its own.
func isOurs(l Limiter) bool {
	kind := reflect.TypeOf(l)
	if kind.Kind() == reflect.Pointer {
		kind = kind.Elem()
	}
	if !strings.HasPrefix(kind.PkgPath()+"/", reflect.TypeFor[Rehearsal]().PkgPath()+"/") {
		return false
	}
	wrapper, wraps := l.(interface{ Unwrap() []Limiter })
	return !wraps || !slices.ContainsFunc(wrapper.Unwrap(), func(inner Limiter) bool { return !isOurs(inner) })
}

// Enforce ends the dry run if on is true, and otherwise starts another. Either applies to the
// calls that come after it.
//
// When a dry run ends, the stand-ins that wait leave the queue, and those whose work is over
// give their units back. Work that the limiter would have delayed or refused runs on without
// units. Until it ends, more can be running than the limit allows.
//
// When a dry run starts, callers that already wait stay in the queue, and can still be refused.
func (r *Rehearsal) Enforce(on bool) {
	r.switching.Lock()
	defer r.switching.Unlock()
	switch run := r.run.Load(); {
	case on && run != nil:
		r.run.Store(nil)
		run.end()
		rehearse(r.limiter, false)
	case !on && run == nil && r.usable:
		rehearse(r.limiter, true)
		ctx, end := context.WithCancel(context.Background())
		r.run.Store(&dryRun{ctx, end})
	}
}

// Enforcing reports whether the limit is enforced, which at first it is not.
func (r *Rehearsal) Enforcing() bool { return r.run.Load() == nil }

// rehearse tells each self-tuning limiter that a dry run has begun or ended. Otherwise it
// would cut its limit, see no effect on the backend, and draw the wrong conclusion.
func rehearse(l Limiter, on bool) {
	switch l := l.(type) {
	case *Rehearsal: // it has a switch of its own
	case interface{ Rehearse(on bool) }:
		l.Rehearse(on)
	case interface{ Unwrap() []Limiter }:
		for _, inner := range l.Unwrap() {
			rehearse(inner, on)
		}
	}
}

// Enter makes a rehearsal a [Limiter]. In a dry run it admits every call, whatever its
// weight or its context, and even if the limiter is closed.
func (r *Rehearsal) Enter(ctx context.Context, request Request) (Grant, error) {
	if run := r.run.Load(); run != nil {
		return r.sendStandIn(ctx, run, request), nil
	}
	return r.limiter.Enter(ctx, request)
}

// Screen makes a rehearsal a [Screener]. In a dry run it refuses nothing.
func (r *Rehearsal) Screen(request Request) error {
	if screener, ok := r.limiter.(Screener); ok && r.Enforcing() {
		return screener.Screen(request)
	}
	return nil
}

// Levels returns the limiter's levels, and says whether this is a dry run. A chain has no
// levels, so for metrics watch each of its limiters instead.
func (r *Rehearsal) Levels() Levels {
	levels := levelsOf(r.limiter)
	levels.DryRun = levels.DryRun || !r.Enforcing()
	return levels
}

// levelsOf looks through wrappers, but not into a chain, whose limiters' figures do not add up.
func levelsOf(l Limiter) Levels {
	switch l := l.(type) {
	case Leveler:
		return l.Levels()
	case interface{ Unwrap() []Limiter }:
		if inner := l.Unwrap(); len(inner) == 1 {
			return levelsOf(inner[0])
		}
	}
	return Levels{}
}

// Learns reports whether the limiter learns from results, which it hears in a dry run too.
func (r *Rehearsal) Learns() bool { return learns(r.limiter) }

// MaxWait returns the limiter's max wait, or 0 if it has none.
func (r *Rehearsal) MaxWait() time.Duration { return maxWait(r.limiter) }

// Unwrap returns the limiter that was given to [DryRun].
func (r *Rehearsal) Unwrap() []Limiter { return []Limiter{r.limiter} }
