package observe

import (
	"log"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
)

// An Event has the fields of permitgate.CallEvent, which this package cannot import.
type Event = struct {
	Key, Route string
	Err        error
	DryRun     bool
}

// A Tap is all who listen to one limiter. Unlike a [Watcher] it can gain and lose them
// while the limiter runs, so it cannot pair a release with its admission, and tells of none.
// The zero Tap has no listener, and a nil one never will.
type Tap struct {
	listeners atomic.Pointer[[]*func(Event)] // nil if there is none; replaced under mu, and never changed
	mu        sync.Mutex
}

// On reports whether anybody listens.
func (t *Tap) On() bool { return t != nil && t.listeners.Load() != nil }

// Listen adds a listener, unless it is nil. changed, unless nil, runs under the tap's lock
// after the listener has come and after it has gone.
func Listen[E ~Event](t *Tap, hear func(E), changed func()) (stop func()) {
	if t == nil || hear == nil {
		return func() {}
	}
	own := new(func(e Event) { hear(E(e)) })
	replace := func(added ...*func(Event)) {
		t.mu.Lock()
		defer t.mu.Unlock()
		if old := t.listeners.Load(); old != nil {
			others := slices.DeleteFunc(slices.Clone(*old), func(l *func(Event)) bool { return l == own })
			added = append(others, added...)
		}
		if len(added) == 0 {
			t.listeners.Store(nil)
		} else {
			t.listeners.Store(&added)
		}
		if changed != nil {
			changed()
		}
	}
	replace(own)
	return func() { replace() }
}

// Admitted tells the listeners of an admission.
func (t *Tap) Admitted(key, route string) {
	if t.On() {
		t.tell(Event{Key: key, Route: route})
	}
}

func (t *Tap) tell(e Event) {
	if listeners := t.listeners.Load(); listeners != nil {
		defer LogPanic("a listener") // the caller may hold units that it has no permit for yet
		for _, hear := range *listeners {
			(*hear)(e)
		}
	}
}

// LogPanic is deferred where the user's code runs and a panic of its must reach no caller.
// It logs the panic, as net/http does with a handler's.
func LogPanic(where string) {
	if cause := recover(); cause != nil {
		log.Printf("permitgate: panic in %s: %v\n%s", where, cause, debug.Stack())
	}
}
