package model

import "fmt"

// An ID names one acquire, try or drain, and the permit that it may lead to.
// The caller picks it, and must not use it for a second call.
type ID int

// A Result says how a call ended. Each failure stands for the error of the same
// name in package permitgate. In a [Wake], TooHeavy stands for ErrShrunk.
type Result int

// The results. More may be added.
const (
	OK      Result = iota // succeeded; an acquire or a try holds a permit
	Waiting               // has not returned, and a later [Wake] will end it
	ContextDone
	InvalidConfig
	InvalidWeight
	TooHeavy
	Unavailable
	QueueFull
	WaitTimeout
	Reset
	Closed
	LimitExceeded
	Shed
	Refused // with the Refusal of permitgate.Limits
)

var resultNames = [...]string{
	OK:            "ok",
	Waiting:       "waiting",
	ContextDone:   "context done",
	InvalidConfig: "invalid config",
	InvalidWeight: "invalid weight",
	TooHeavy:      "too heavy",
	Unavailable:   "unavailable",
	QueueFull:     "queue full",
	WaitTimeout:   "wait timeout",
	Reset:         "reset",
	Closed:        "closed",
	LimitExceeded: "limit exceeded",
	Shed:          "shed",
	Refused:       "refused",
}

// String returns the result's name in words.
func (r Result) String() string {
	if r < 0 || int(r) >= len(resultNames) {
		return fmt.Sprintf("Result(%d)", int(r))
	}
	return resultNames[r]
}

// An Outcome is everything that one operation on a gate makes happen. Fields may
// be added, so name those that you set.
type Outcome struct {
	Result Result // of the call itself
	Freed  int64  // what Release and Refill report
	Woken  []Wake // the waiting calls that it ends, in order
}

// A Wake ends a waiting acquire or drain.
type Wake struct {
	ID     ID
	Result Result
}

// A Snapshot is what a gate shows of itself. It has the fields of
// permitgate.Snapshot, and gains any that are added there.
type Snapshot struct {
	Capacity, Available, Active, Withheld int64
	Pending, QueueCapacity                int
	Closed                                bool
}
