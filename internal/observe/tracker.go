package observe

import (
	"cmp"
	"math"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/permitgate/permitgate/internal/clock"
)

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
	entries   []entry // by token, and so oldest first; the first is never vacant
	vacant    int     // of the entries
	removed   int     // since the entries last moved to a new array
	lastToken int64
}

// An entry is vacated when its permit is released, since closing the gap at once
// would take as long as there are holders.
type entry struct {
	token  int64
	record *record // nil if vacant
}

// A record is one permit. Its address is its identity in the profile, which
// keeps it alive, so it must lead to nothing large.
type record struct {
	admitted time.Duration // on the clock
	key      string
	stack    stack
	profiled bool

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
	now, records := clock.Now(), make([]record, 0, len(t.entries)-t.vacant)
	for _, e := range t.entries {
		if e.record != nil {
			records = append(records, *e.record)
		}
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

// Shrinking is told of units that a permit is about to give back. w may be nil.
func (w *Watcher) Shrinking(token, units int64) {
	if w != nil && w.tracker != nil {
		w.tracker.takeOff(token, units)
	}
}

// list adds a permit, and returns its token.
func (w *Watcher) list(r *record) (token int64) {
	t := w.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	r.admitted = clock.Now()
	t.lastToken = max(int64(r.admitted), t.lastToken+1) // the clock may not have moved
	t.entries = append(t.entries, entry{t.lastToken, r})
	if w.onLongHold != nil {
		r.alarm = time.AfterFunc(w.longHold, func() { w.reportLongHold(r) })
	}
	return t.lastToken
}

func (w *Watcher) reportLongHold(r *record) {
	w.tracker.mu.Lock()
	weight := r.weight
	r.alarm = nil // it leads to the watcher
	w.tracker.mu.Unlock()
	if weight > 0 { // or it was released as the timer fired
		w.onLongHold(Holder{Weight: weight, Key: r.key, Age: clock.Now() - r.admitted, Stack: r.stack.String()})
	}
}

// takeOff takes units off a permit, and returns the time of its admission. Any that
// were written off already were someone else's, so the oldest holders lose as many.
// The list thus adds up to what the limiter counts as held.
func (t *tracker) takeOff(token, units int64) (admitted time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	admitted = time.Duration(token)
	i, found := slices.BinarySearchFunc(t.entries, token, func(e entry, token int64) int { return cmp.Compare(e.token, token) })
	if found && t.entries[i].record != nil {
		admitted = t.entries[i].record.admitted
		units -= t.reduce(i, units)
	}
	t.writeOff(units)
	return admitted
}

func (t *tracker) writeOff(units int64) {
	for units > 0 && len(t.entries) > 0 {
		units -= t.reduce(0, units)
	}
}

// reduce takes up to that many units off an entry, and removes it if none is left.
func (t *tracker) reduce(i int, units int64) (taken int64) {
	r := t.entries[i].record
	taken = min(units, r.weight)
	if r.weight -= taken; r.weight == 0 {
		if r.alarm != nil {
			r.alarm.Stop()
		}
		r.leaveProfile()
		t.vacate(i)
	}
	return taken
}

// vacate moves the list once as many have left it as remain. That costs each release
// a constant time on average, and gives back the memory of a crowd.
func (t *tracker) vacate(i int) {
	const notWorthMoving = 64
	t.entries[i].record = nil
	t.vacant++
	for len(t.entries) > 0 && t.entries[0].record == nil {
		t.entries, t.vacant = t.entries[1:], t.vacant-1
	}
	if t.removed++; t.removed > max(notWorthMoving, len(t.entries)-t.vacant) {
		held := slices.DeleteFunc(t.entries, func(e entry) bool { return e.record == nil })
		t.entries, t.vacant, t.removed = append(make([]entry, 0, len(held)+notWorthMoving+1), held...), 0, 0
	}
}

// leaveProfile runs once the limiter and all its permits are unreachable, and so
// after the last alarm. It is outside any synctest bubble, and touches no timer.
func (t *tracker) leaveProfile() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range t.entries {
		if e.record != nil {
			e.record.leaveProfile()
		}
	}
}
