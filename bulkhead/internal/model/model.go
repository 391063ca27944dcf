// Package model states the bulkhead's rules as pure functions. It keeps a list
// of calls and works out every count from it. It shares no code with the gate or
// with the bulkhead, which tests hold to it.
package model

import (
	"maps"
	"slices"
	"time"
)

// A Config is a bulkhead's settings, with every default filled in.
type Config struct {
	Key, Total Limit
	HasTotal   bool
	FairShare  bool
	Shedding   bool
	Gathering  bool // for stages with no bypass bound
	MaxKeys    int
	MaxWaiters int           // over all keys and both stages; 0 for more than a test has
	MaxWait    time.Duration // of the whole call, or 0
	TotalWait  time.Duration // at the total, or 0
}

// A Limit is the settings of one stage.
type Limit struct {
	Capacity                 int64
	QueueCapacity, MaxBypass int
}

// Terms are what the user's functions say of a key. Zero means the default.
type Terms struct{ Capacity, Share int64 }

// A Request is an acquire or a try.
type Request struct {
	Key      string
	Weight   int64
	Priority int8
	Try      bool
	Age      time.Duration // of the user's request, in whole milliseconds up to a minute
}

// An Outcome is where a call stands, or how it failed.
type Outcome string

// The outcomes.
const (
	AtKey    Outcome = "waits for its key"
	moving   Outcome = "between the stages" // only within a step
	AtTotal  Outcome = "waits for the total"
	Holding  Outcome = "holds"
	Released Outcome = "released"

	Cancelled   Outcome = "cancelled"
	Closed      Outcome = "closed"
	WasReset    Outcome = "reset"
	TooHeavy    Outcome = "too heavy"
	Shrunk      Outcome = "shrunk"
	TooManyKeys Outcome = "too many keys"
	Unavailable Outcome = "unavailable"
	QueueFull   Outcome = "queue full"
	TimedOut    Outcome = "timed out"
	Shed        Outcome = "shed"
)

// A Call is a request and what has become of it.
type Call struct {
	Request
	Outcome  Outcome
	KeyLimit bool // it failed for the load of its own key

	id     int
	began  time.Duration
	joined time.Duration // its present queue
	ticket int           // orders that queue
	round  int64         // of that queue, as it joined
}

// Waits reports whether the call has yet to return.
func (c Call) Waits() bool { return c.Outcome == AtKey || c.Outcome == AtTotal }

func (c Call) live() bool { return c.Waits() || c.Outcome == moving || c.Outcome == Holding }

// A State is a bulkhead at one instant. Its methods leave it as it is, and
// return the next.
type State struct {
	Config
	Calls  []Call // every call ever made; its index names it
	Closed bool

	now        time.Duration
	tickets    int
	terms      map[string]Terms
	turns      map[string]int // when each key began to wait for the total, or its units last changed
	passes     map[stage]passes
	rounds     map[stage]rounds
	gatherings map[stage]gathering
}

// New returns an idle bulkhead.
func New(c Config) State {
	return State{Config: c, terms: map[string]Terms{}, turns: map[string]int{}, passes: map[stage]passes{}, rounds: map[stage]rounds{}, gatherings: map[stage]gathering{}}
}

// step applies a change to a copy, and then serves whoever can be served.
func (s State) step(change func(*State)) State {
	s.Calls, s.terms, s.turns = slices.Clone(s.Calls), maps.Clone(s.terms), maps.Clone(s.turns)
	s.passes, s.rounds, s.gatherings = maps.Clone(s.passes), maps.Clone(s.rounds), maps.Clone(s.gatherings)
	change(&s)
	s.settle()
	return s
}

// Acquire adds a call. The terms count if its key is not in use.
func (s State) Acquire(r Request, terms Terms) State {
	return s.step(func(s *State) {
		inUse := s.Keys()
		if !slices.Contains(inUse, r.Key) {
			s.terms[r.Key] = terms
		}
		s.Calls = append(s.Calls, Call{Request: r, id: len(s.Calls), began: s.now})
		c, key := &s.Calls[len(s.Calls)-1], keyStage(r.Key)
		atKey, atTotal, total := s.judge(key, r), Holding, s.Total.Capacity
		if s.HasTotal {
			atTotal = s.judge(totalStage, r)
		}
		switch {
		case s.Closed:
			c.Outcome = Closed
		case atTotal == TooHeavy && s.limit(key).Capacity > 0:
			c.Outcome = TooHeavy
		case failed(atKey):
			s.fail(c, key, atKey)
		case s.HasTotal && total == 0, atKey == Holding && failed(atTotal):
			c.Outcome = atTotal
		case !slices.Contains(inUse, r.Key) && len(inUse) >= s.MaxKeys:
			c.Outcome = TooManyKeys
		case atKey == AtKey && s.lacksAPlace(r, key):
			s.fail(c, key, QueueFull)
		case atKey == Holding && atTotal == AtTotal && s.lacksAPlace(r, totalStage):
			c.Outcome = QueueFull
		default:
			s.arrive(c, key)
		}
	})
}

// lacksAPlace reports whether a newcomer that would wait at that stage is one too many
// over all keys. The last fifth of the places is for keys with nobody waiting, and for
// high priorities. One that puts another out needs no place.
func (s *State) lacksAPlace(r Request, at stage) bool {
	places := s.MaxWaiters
	if r.Priority <= 0 && slices.ContainsFunc(s.Calls, func(c Call) bool { return c.Key == r.Key && c.Waits() }) {
		places -= places / 5
	}
	_, waiters := s.Load()
	return s.MaxWaiters > 0 && waiters >= places && len(s.queue(at)) < s.limit(at).QueueCapacity
}

// Release ends a call that holds. Those whom its partition then lets through join
// the total's queue, as far as it has room, before the total is served.
func (s State) Release(id int) State { return s.Shrink(id, 0) }

// Shrink is a release of all but that many units, which must be fewer than the call holds.
func (s State) Shrink(id int, weight int64) State {
	return s.step(func(s *State) {
		if s.Calls[id].Weight = weight; weight == 0 {
			s.Calls[id].Outcome = Released
		}
		s.turns[s.Calls[id].Key] = s.ticket()
		s.serve(keyStage(s.Calls[id].Key))
		for i := range s.Calls {
			if c := &s.Calls[i]; c.Outcome == moving && len(s.queue(totalStage)) < s.Total.QueueCapacity {
				s.join(c, totalStage)
			}
		}
	})
}

// Cancel ends a call if it waits.
func (s State) Cancel(id int) State {
	return s.failWaiters(Cancelled, func(c Call) bool { return c.id == id })
}

// Reset fails the waiters.
func (s State) Reset() State { return s.failWaiters(WasReset, func(Call) bool { return true }) }

// Close fails the waiters and all later calls.
func (s State) Close() State {
	s.Closed = true
	return s.failWaiters(Closed, func(Call) bool { return true })
}

func (s State) failWaiters(why Outcome, chosen func(Call) bool) State {
	return s.step(func(s *State) {
		for i, c := range s.Calls {
			if c.Waits() && chosen(c) {
				s.Calls[i].Outcome = why
			}
		}
	})
}

// Resize changes the default capacity of a key.
func (s State) Resize(capacity int64) State {
	return s.resize(func(s *State) { s.Key.Capacity = capacity })
}

// ResizeTotal changes the total.
func (s State) ResizeTotal(units int64) State {
	return s.resize(func(s *State) { s.Total.Capacity = units })
}

// Refresh gives the keys in use new terms.
func (s State) Refresh(terms map[string]Terms) State {
	return s.resize(func(s *State) {
		for _, key := range s.Keys() {
			s.terms[key] = terms[key]
		}
	})
}

// resize fails the waiters that a stage still ahead of them could never grant.
func (s State) resize(change func(*State)) State {
	if s.Closed {
		return s
	}
	return s.step(func(s *State) {
		change(s)
		for i := range s.Calls {
			c := &s.Calls[i]
			for _, at := range s.stagesAhead(*c) {
				if capacity := s.limit(at).Capacity; capacity == 0 {
					s.fail(c, at, Unavailable)
				} else if c.Weight > capacity {
					s.fail(c, at, Shrunk)
				}
			}
		}
	})
}

func (s State) stagesAhead(c Call) (ahead []stage) {
	if c.Outcome == AtKey {
		ahead = append(ahead, keyStage(c.Key))
	}
	if c.Waits() && s.HasTotal {
		ahead = append(ahead, totalStage)
	}
	return ahead
}

// Advance lets time pass. Waiters that fall due together leave one by one,
// oldest first, so each may still be granted what those before it leave.
func (s State) Advance(d time.Duration) State {
	end := s.now + d
	for {
		next, due := -1, end+1
		for _, c := range s.Calls {
			if at := c.began + s.MaxWait; c.Waits() && s.MaxWait > 0 && at < due {
				next, due = c.id, at
			}
			if at := c.joined + s.TotalWait; c.Outcome == AtTotal && s.TotalWait > 0 && at < due {
				next, due = c.id, at
			}
		}
		if at := s.nextGathering(); at <= min(due, end) {
			s.now = at
			s = s.step((*State).endGatherings)
			continue
		}
		if s.now = min(due, end); next < 0 {
			return s
		}
		s = s.step(func(s *State) { s.fail(&s.Calls[next], s.stagesAhead(s.Calls[next])[0], TimedOut) })
	}
}

// Keys lists the keys in use, in order.
func (s State) Keys() (keys []string) {
	for _, c := range s.Calls {
		if c.live() {
			keys = append(keys, c.Key)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// Partition returns the levels of a key in use.
func (s State) Partition(key string) (capacity, active int64, pending int) {
	at := keyStage(key)
	return s.limit(at).Capacity, s.active(at), len(s.queue(at))
}

// Load returns the units that admitted calls hold, and the calls that wait.
func (s State) Load() (active int64, pending int) {
	for _, c := range s.Calls {
		if c.Waits() {
			pending++
		}
	}
	return s.active(totalStage), pending
}
