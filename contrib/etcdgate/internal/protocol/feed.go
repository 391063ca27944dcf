package protocol

import "time"

// retryAfter is the least time between two attempts at a read or a sweep.
const retryAfter = 250 * time.Millisecond

// A feed is the watch and the reads that keep the view fresh.
//
// A watch can fall silent without failing: on a dead connection, or on a store that
// was restored from a backup and has not reached the watch's revision again. So the
// member also reads every third of the TTL. It replaces the watch only for a reason,
// since with password authentication each new watch costs a login.
type feed struct {
	asked   time.Duration // when the latest read was sent
	reading bool          // that read is in flight
	failed  bool          // that read has failed

	watch    watchState
	reported int64 // the revision up to which the watch has reported
	owed     int64 // the latest change that the last read showed

	rewinds int // how often the store was seen to go backwards
}

type watchState int

const (
	watchWanted watchState = iota // the next calls start one
	watchRunning
	watchEnded // its revision may have been compacted, so a read must come first
)

func (f *feed) calls(now, ttl time.Duration, view *View) (calls []Call) {
	if f.watch == watchWanted {
		f.watch, f.reported, f.owed = watchRunning, view.revision, 0
		calls = append(calls, Call{Kind: Watch, Guard: view.revision})
	}
	every := ttl / 3
	if f.failed || f.watch == watchEnded {
		every = retryAfter
	}
	if !f.reading && now >= f.asked+every {
		f.asked, f.reading = now, true
		calls = append(calls, Call{Kind: Read, Timeout: ttl / 2})
	}
	return calls
}

// read takes the end of a read. The watch is judged by the read before this one,
// since a change that this one shows may just be on its way.
func (f *feed) read(r Reply) {
	if f.reading, f.failed = false, r.Err != nil; f.failed {
		return
	}
	if f.watch == watchEnded || f.reported < f.owed {
		f.watch = watchWanted
	}
	f.owed = r.View.newest
}

// A Stamp is what the machine knew of the store when a call was sent.
type Stamp struct {
	revision int64
	rewinds  int
}

// Stamp returns the stamp for a call that is about to be sent.
func (m *Machine) Stamp() Stamp { return Stamp{m.view.revision, m.feed.rewinds} }

// Saw takes the view in the reply to a call with that stamp, and keeps it unless it
// has a later one. It reports whether the view is of the store as it now is.
//
// Reads are linearizable, so a reply cannot be older than what was known when the call
// was sent. If it is, the store was restored. A call that was sent before the member
// noticed that may have been answered by the store before or after, so it tells nothing.
func (m *Machine) Saw(stamp Stamp, view View) (current bool) {
	switch {
	case stamp.rewinds != m.feed.rewinds:
		return false
	case view.revision < stamp.revision:
		m.view, m.feed.watch = view, watchWanted
		m.feed.rewinds++
		clear(m.sweeper.leftovers)
	case view.revision >= m.view.revision:
		m.view = view
	}
	return true
}

// Changed takes what the latest [Watch] reports.
func (m *Machine) Changed(changes []Entry) {
	m.view.apply(changes)
	for _, e := range changes {
		m.feed.reported = max(m.feed.reported, e.Revision)
	}
}

// WatchEnded says that the latest [Watch] has failed.
func (m *Machine) WatchEnded() { m.feed.watch = watchEnded }
