package observe

import (
	"cmp"
	"math"
	"runtime"
	"runtime/pprof"
	"slices"
	"sync"
	"time"
)

const profileName = "permitgate"

// profile is registered by the first limiter that tracks. NewProfile panics on a
// name in use, as by another major version of this library.
var profile = sync.OnceValue(func() *pprof.Profile {
	if p := pprof.Lookup(profileName); p != nil {
		return p
	}
	return pprof.NewProfile(profileName)
})

// A Holder has the fields of permitgate.Holder, which this package cannot import.
type Holder = struct {
	Weight int64
	Key    string
	Age    time.Duration
	Stack  string
}

// A tracker lists the permits of one limiter that are held. It must not lead to
// its Watcher or to user code, or a dropped limiter would never be collected.
type tracker struct {
	mu        sync.Mutex
	held      []*record // by token, and so oldest first
	lastToken int64
}

// A record is one permit. Its address is its identity in the profile, which
// keeps it alive, so it must lead to nothing large.
type record struct {
	token    int64
	admitted time.Duration // on Clock
	key      string
	stack    stack

	weight int64       // under the tracker's lock; 0 once it is off the list
	alarm  *time.Timer // under the same lock; nil unless a long hold is yet to be reported
}

// Track makes the watcher keep a list of holders.
func (w *Watcher) Track() {
	if w.tracker == nil {
		w.tracker = &tracker{lastToken: math.MinInt64}
		profile() // so that it can be fetched before the first call
		runtime.AddCleanup(w, (*tracker).leaveProfile, w.tracker)
	}
}

// OnLongHold tracks, and has report called once for each permit held for d.
func (w *Watcher) OnLongHold(d time.Duration, report func(Holder)) {
	w.Track()
	w.longHold, w.onLongHold = d, report
}

// Holders lists the permits held, oldest first, as permitgate.Holders. It returns
// nil unless w, which may be nil, tracks.
func Holders[H ~Holder](w *Watcher) (holders []H) {
	if w == nil || w.tracker == nil {
		return nil
	}
	t := w.tracker
	t.mu.Lock()
	now, records := Clock(), make([]record, len(t.held))
	for i, r := range t.held {
		records[i] = *r
	}
	t.mu.Unlock()

	texts := map[stack]string{} // a leak is many permits with one stack
	for _, r := range records {
		if texts[r.stack] == "" {
			texts[r.stack] = r.stack.String()
		}
		holders = append(holders, H{Weight: r.weight, Key: r.key, Age: now - r.admitted, Stack: texts[r.stack]})
	}
	return holders
}

// ReleasingBare is told of units about to be returned without their permit.
// Nobody knows whose they are, so they come off the oldest holders. Told later,
// it could take them off a waiter that they have just admitted. w may be nil.
func (w *Watcher) ReleasingBare(units int64) {
	if w != nil && w.tracker != nil {
		w.tracker.mu.Lock()
		defer w.tracker.mu.Unlock()
		w.tracker.writeOff(units)
	}
}

// list adds a permit that is in the profile already, and returns its token.
func (w *Watcher) list(r *record) (token int64) {
	t := w.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	r.admitted = Clock()
	r.token = max(int64(r.admitted), t.lastToken+1) // the clock may not have moved
	t.lastToken = r.token
	t.held = append(t.held, r)
	if w.onLongHold != nil {
		r.alarm = time.AfterFunc(w.longHold, func() { w.reportLongHold(r) })
	}
	return r.token
}

func (w *Watcher) reportLongHold(r *record) {
	w.tracker.mu.Lock()
	weight := r.weight
	r.alarm = nil // it leads to the watcher
	w.tracker.mu.Unlock()
	if weight > 0 { // or it was released as the timer fired
		w.onLongHold(Holder{Weight: weight, Key: r.key, Age: Clock() - r.admitted, Stack: r.stack.String()})
	}
}

// release takes a permit off the list, and returns the time of its admission.
// Whatever of its weight was written off was someone else's, so the oldest
// holders lose as much. The list thus adds up to what the limiter counts as held.
func (t *tracker) release(token, weight int64) (admitted time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	admitted = time.Duration(token)
	if i, ok := slices.BinarySearchFunc(t.held, token, func(r *record, token int64) int { return cmp.Compare(r.token, token) }); ok {
		admitted, weight = t.held[i].admitted, weight-t.held[i].weight
		t.remove(i)
	}
	t.writeOff(weight)
	return admitted
}

func (t *tracker) writeOff(units int64) {
	for units > 0 && len(t.held) > 0 {
		oldest := t.held[0]
		if units < oldest.weight {
			oldest.weight -= units
			return
		}
		units -= oldest.weight
		t.remove(0)
	}
}

func (t *tracker) remove(i int) {
	r := t.held[i]
	r.weight = 0
	if r.alarm != nil {
		r.alarm.Stop()
	}
	profile().Remove(r)
	if i == 0 && len(t.held) > 1 { // the usual case, which need not move the rest
		t.held[0], t.held = nil, t.held[1:]
	} else {
		t.held = slices.Delete(t.held, i, i+1)
	}
}

// leaveProfile runs once the limiter and all its permits are unreachable, and so
// after the last alarm. It is outside any synctest bubble, and touches no timer.
func (t *tracker) leaveProfile() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, r := range t.held {
		profile().Remove(r)
	}
}
