package permitgate

import (
	"context"
	"strconv"
	"strings"
	"time"
)

// Begin returns a context that marks the start of a user's request, in place of any
// earlier mark. Every call under it that names no priority has this one, [Gate.Do] and
// [Gate.Acquire] included. [PriorityNormal] counts as naming none.
//
// Under overload the calls of a request that is under way also go before those of a new
// one, so that the work already done for it is not wasted. That holds on a limiter that
// sheds, and on package adaptive's. A stream or a worker should therefore call Begin for
// each message or job, or it will always be the oldest request.
//
// The HTTP middleware and the gRPC interceptors mark their requests themselves. A call
// that finds room does not look for the mark, unless its limiter has observers or tracking.
func Begin(ctx context.Context, priority Priority) context.Context {
	return &begun{ctx, Origin{Priority: priority, Began: time.Now()}}
}

// An Origin is the mark of a user's request, which all of its calls share. Only limiters
// and transports need it. Fields may be added, so name those that you set.
type Origin struct {
	Priority Priority
	Began    time.Time // on this process's clock; zero if there is no mark
}

// OriginKey is the context key of a mark. Its value is an *[Origin], which nobody may change.
type OriginKey struct{}

// OriginOf returns the mark that ctx is under, or else the zero Origin.
func OriginOf(ctx context.Context) Origin {
	if o, _ := ctx.Value(OriginKey{}).(*Origin); o != nil {
		return *o
	}
	return Origin{}
}

// A begun context holds its origin, which saves [Begin] an allocation.
type begun struct {
	context.Context
	origin Origin
}

func (c *begun) Value(key any) any {
	if key == (OriginKey{}) {
		return &c.origin
	}
	return c.Context.Value(key)
}

// These bound what another process can claim. docs/guide/services.md gives the format.
const (
	longestOriginText = 128 // bytes
	oldestOrigin      = time.Hour
)

// Encode returns the origin as text for another process, such as "priority=64, age=250".
// The age is the milliseconds since Began, up to an hour, so the two clocks need not agree.
func (o Origin) Encode() string {
	var age time.Duration
	if !o.Began.IsZero() {
		age = min(max(0, time.Since(o.Began)), oldestOrigin)
	}
	return "priority=" + strconv.Itoa(int(o.Priority)) + ", age=" + strconv.FormatInt(age.Milliseconds(), 10)
}

// ParseOrigin reads what [Origin.Encode] wrote, and skips members of other names. It
// reports false for text that is malformed or above 128 bytes, and for a priority or an
// age that is missing, repeated or out of range.
func ParseOrigin(text string) (Origin, bool) {
	if len(text) > longestOriginText {
		return Origin{}, false
	}
	var (
		priority         int64
		age              uint64
		priorities, ages int
	)
	for member := range strings.SplitSeq(text, ",") {
		var err error
		switch name, value, _ := strings.Cut(strings.Trim(member, " \t"), "="); name {
		case "priority":
			priority, err = strconv.ParseInt(value, 10, 8)
			priorities++
		case "age":
			age, err = strconv.ParseUint(value, 10, 32)
			ages++
		case "":
			return Origin{}, false
		}
		if err != nil {
			return Origin{}, false
		}
	}
	elapsed := time.Duration(age) * time.Millisecond
	if priorities != 1 || ages != 1 || elapsed > oldestOrigin {
		return Origin{}, false
	}
	return Origin{Priority: Priority(priority), Began: time.Now().Add(-elapsed)}, true
}
