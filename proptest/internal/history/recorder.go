// Package history records concurrent calls on a gate, and judges whether they
// are linearizable against the model.
package history

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/permitgate/permitgate/model"
	"github.com/permitgate/permitgate/proptest/internal/call"
)

// A Recorder makes calls from any goroutine, and notes when each began and
// ended. The calls' IDs must be from 0 to 63.
type Recorder struct {
	*call.Driver
	ReleaseOnce bool // skip any second release of a permit, for a gate that cannot take one

	config call.Config
	clock  atomic.Int64
	began  time.Time

	mu       sync.Mutex
	events   []*event
	rests    []rest
	ticks    []tick
	released idSet
}

type event struct {
	call.Op
	client     int
	begin, end int64 // on the recorder's clock; end is 0 until the call returns
	reply      call.Reply
	overdue    bool      // it lasted as long as the gate's maximum wait
	firstRest  time.Time // at which it was blocked
}

// A rest is an instant at which no goroutine could move.
type rest struct {
	at      int64
	blocked idSet
}

// A tick is a move of the bubble's clock, between two rests. The gate's timed rules
// take effect some time after it, and before the later rest.
type tick struct {
	to         time.Duration // since the recorder was made
	begin, end int64         // end is 0 until that rest
}

type idSet uint64

func (s idSet) has(id model.ID) bool { return s>>id&1 == 1 }
func (s *idSet) add(id model.ID)     { *s |= 1 << id }
func (s *idSet) remove(id model.ID)  { *s &^= 1 << id }

// NewRecorder returns a recorder for those calls on a gate made from config.
func NewRecorder(config call.Config, g call.Gate, ops []call.Op) *Recorder {
	return &Recorder{Driver: call.NewDriver(g, ops), config: config, began: time.Now()}
}

// Do makes a call for a client. Sleeping is no call, and is left to the client.
func (r *Recorder) Do(client int, op call.Op) {
	if op.Verb == call.Release && !r.mayRelease(op.ID) || op.Verb == call.Shrink && !r.Granted(op.ID) {
		return
	}
	e := &event{Op: op, client: client}
	r.mu.Lock()
	r.events = append(r.events, e)
	r.mu.Unlock()

	// The lock stays outside the interval, which it would widen.
	start := time.Now()
	begin := r.clock.Add(1)
	reply := r.Driver.Do(op)
	end := r.clock.Add(1)

	r.mu.Lock()
	defer r.mu.Unlock()
	e.begin, e.end, e.reply = begin, end, reply
	e.overdue = r.config.MaxWait > 0 && time.Since(start) >= r.config.MaxWait
}

// NoteTime is for a client that has slept, if the clock may move again before a rest.
func (r *Recorder) NoteTime() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.noteTime()
}

func (r *Recorder) noteTime() {
	next, last := tick{to: time.Since(r.began)}, tick{}
	if len(r.ticks) > 0 {
		last = r.ticks[len(r.ticks)-1]
	}
	if len(r.rests) > 0 {
		next.begin = r.rests[len(r.rests)-1].at
	}
	if timed := r.config.Gathering || r.config.Loan.Interval > 0; timed && next.to > last.to {
		r.ticks = append(r.ticks, next)
	}
}

func (r *Recorder) mayRelease(id model.ID) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.Granted(id) || r.ReleaseOnce && r.released.has(id) {
		return false
	}
	r.released.add(id)
	return true
}

// Rest notes that no goroutine can move, and returns the calls that are blocked.
// The judge holds the model to the same waiters. Otherwise a lost wake-up would
// pass for a grant that lost to a later cancellation.
func (r *Recorder) Rest() (blocked []call.Op, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.noteTime()
	for i := len(r.ticks) - 1; i >= 0 && r.ticks[i].end == 0; i-- {
		r.ticks[i].end = r.clock.Add(1)
	}
	now := rest{at: r.clock.Add(1)}
	for _, e := range r.events {
		switch {
		case e.end != 0:
		case e.MayWait():
			if e.firstRest.IsZero() {
				e.firstRest = time.Now()
			}
			if e.Verb == call.Acquire && r.config.MaxWait > 0 && time.Since(e.firstRest) >= r.config.MaxWait {
				return nil, fmt.Errorf("%q outlasts the maximum wait", e.Op)
			}
			now.blocked.add(e.ID)
			blocked = append(blocked, e.Op)
		default:
			return nil, fmt.Errorf("deadlock: %q cannot return", e.Op)
		}
	}
	r.rests = append(r.rests, now)
	return blocked, nil
}

// Returned calls f for each acquire, try and drain that has returned.
func (r *Recorder) Returned(f func(model.ID, model.Result)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.events {
		if e.Opens() && e.end != 0 {
			f(e.ID, e.reply.Result)
		}
	}
}

// The methods below are for when every call has returned.

// Calls returns how many calls were made, and how many of them began while one
// that cannot wait was under way, which takes real concurrency.
func (r *Recorder) Calls() (all, overlapping int) {
	for _, e := range r.events {
		if slices.ContainsFunc(r.events, func(o *event) bool { return !o.MayWait() && o.begin < e.begin && e.begin < o.end }) {
			overlapping++
		}
	}
	return len(r.events), overlapping
}

// Key is the same for two recordings of the same calls only if they get the
// same verdict.
func (r *Recorder) Key() string {
	var key []byte
	put := func(numbers ...int64) {
		for _, n := range numbers {
			key = binary.AppendVarint(key, n)
		}
	}
	for _, e := range r.events {
		s := e.reply.Snapshot
		put(int64(e.ID), e.N, int64(e.client), e.begin, e.end, int64(e.reply.Result), e.reply.Freed, e.reply.Backlog[0], e.reply.Backlog[1],
			s.Capacity, s.Available, s.Active, s.Withheld, int64(s.Pending), int64(s.QueueCapacity))
		for _, flag := range [...]bool{s.Closed, e.overdue, e.reply.Shrunk} {
			key = strconv.AppendBool(key, flag)
		}
		key = append(append(key, e.Verb...), e.reply.Fault...)
	}
	for _, rest := range r.rests {
		put(rest.at, int64(rest.blocked))
	}
	for _, tick := range r.ticks {
		put(int64(tick.to), tick.begin, tick.end)
	}
	return string(key)
}

// String lists the calls with their intervals.
func (r *Recorder) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "\t%v\n", r.config)
	for _, e := range r.events {
		if e.end == 0 {
			fmt.Fprintf(&text, "\tno return   client %d: %v\n", e.client, e.Op)
			continue
		}
		fmt.Fprintf(&text, "\t%3d to %3d  client %d: %v: %v\n", e.begin, e.end, e.client, e.Op, e.reply)
	}
	for _, rest := range r.rests {
		if rest.blocked != 0 {
			fmt.Fprintf(&text, "\t%3d         %v\n", rest.at, rest)
		}
	}
	return text.String()
}

func (r rest) String() string {
	text := "at rest, waiting:"
	for id := range model.ID(64) {
		if r.blocked.has(id) {
			text += fmt.Sprint(" #", id)
		}
	}
	return text
}
