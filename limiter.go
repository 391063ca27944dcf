package permitgate

import (
	"context"
	"math"
)

// A Limiter decides which work may start. Every limiter of this library is one,
// except twopc's budget and the semaphore, and every integration takes any. Callers use it through [Run] or [Acquire].
//
// A limiter may also be a [Learner], a [Screener] or a [Leveler]. No method will
// be added to any of these interfaces. One whose user has set a max wait says so with
// a method MaxWait() time.Duration. The integrations add that to their own bound on a
// wait, so that they cut none short. One that wraps others lists them with a method
// Unwrap() []Limiter, by which [DryRun] and package debuggate find them.
type Limiter interface {
	// Enter admits the request, waiting first if the limiter has a queue, or
	// else returns an error and holds nothing. A refusal for load matches
	// [ErrOverloaded]. It must be safe for concurrent use.
	Enter(ctx context.Context, r Request) (Grant, error)
}

// A Request says what a piece of work needs. The zero Request is one unit at
// its context's priority. Fields may be added, so name those that you set.
type Request struct {
	Weight   int64    // units; 0 means 1, and less is [ErrInvalidWeight]
	Key      string   // whose work it is; a limiter may ignore it
	Route    string   // what kind of work it is, such as a URL pattern; a limiter may ignore it
	Priority Priority // 0 means that of [Begin], if any; a limiter may ignore it
}

func (r Request) weighed() Request {
	r.Weight = r.units()
	return r
}

// setWeighed makes r a copy of from, with a weight of 0 taken as 1.
//
// A Request arrives in registers and is stored a word at a time, but the compiler copies a
// whole one two words at a time. A processor cannot serve one load from two recent stores,
// and stalls for about as long as a whole acquire takes. So the paths of a call that finds room
// pass a Request by pointer, and copy it field by field.
func (r *Request) setWeighed(from *Request) {
	r.Weight, r.Key, r.Route, r.Priority = from.units(), from.Key, from.Route, from.Priority
}

// units is the weight, with 0 taken as 1.
func (r *Request) units() int64 {
	if r.Weight == 0 {
		return 1
	}
	return r.Weight
}

// A Priority orders waiters: the higher goes first, and takes the place of a
// lower one in a full queue. All 256 values work. A low priority starves for as
// long as higher ones leave it too few units, and then only its context,
// [WithMaxWait] or [WithShedding] ends its wait.
type Priority int8

// Some priorities, with room for your own between them.
const (
	PriorityLow      Priority = -64
	PriorityNormal   Priority = 0
	PriorityHigh     Priority = 64
	PriorityCritical Priority = math.MaxInt8
)

// A Learner is a limiter that may use the results of work. For any other, an
// integration spares itself the cost of finding them out.
type Learner interface {
	Learns() bool
}

// A Screener is a limiter that can turn a request away before the caller has
// spent anything on it.
type Screener interface {
	// Screen never blocks and takes nothing. It returns the error that Enter is
	// sure to refuse the request with at this instant, and observers get that as a
	// refusal. Nil promises nothing: the caller still has to Enter.
	Screen(r Request) error
}

// A Leveler is a limiter that metrics can read.
type Leveler interface {
	Levels() Levels
}

// Levels is what any limiter shows of itself. What a limiter lacks is zero.
// Fields may be added, so name those that you set.
type Levels struct {
	Capacity      int64 // units that can be active at once
	Active        int64 // units held or withheld
	Withheld      int64 // units that the limiter itself keeps back
	Lent          int64 // the part of Capacity beyond the configured one
	SharedLimit   int64 // units for all processes together, of which Capacity is this one's share
	Pending       int   // waiters
	QueueCapacity int   // waiters, or [Unbounded]
	Partitions    int   // partitions, or keys in use

	// Reason is why a limiter that moves its own capacity last did so. It is one
	// of a few fixed words, fit for a metric's label.
	Reason string
	// Err is why the limiter cannot work as it should, as when a member is cut off from etcd.
	Err error
	// DryRun is set by a [Rehearsal] that is not enforcing. The figures then say what would be.
	DryRun bool
}
