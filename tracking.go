package permitgate

import (
	"fmt"
	"time"

	"github.com/permitgate/permitgate/internal/observe"
	"github.com/permitgate/permitgate/internal/setting"
)

// A Holder describes a permit that has not been released. Fields may be added,
// so name those that you set.
type Holder struct {
	Weight int64
	Key    string        // the request's, if it had one
	Age    time.Duration // since the admission
	// Stack is the goroutine's stack at the admission: up to 32 frames from the
	// limiter's caller outwards, each a line with the function and an indented one
	// with the file and line.
	Stack string
}

// String gives the weight, the key and the age on one line, and then the stack.
func (h Holder) String() string {
	key := ""
	if h.Key != "" {
		key = fmt.Sprintf(", key %q", h.Key)
	}
	return fmt.Sprintf("weight %d%s, held for %v by\n%s", h.Weight, key, h.Age, h.Stack)
}

// WithTracking records the stack that takes each permit, to find out who leaks
// them or holds them too long. [Gate.Holders] lists the permits held, and the
// [runtime/pprof] profile "permitgate" counts them by stack, for all limiters
// that track and up to 4,096 at a time. Each admission then costs two stack captures and a lock.
//
// A gate that is collected takes its permits out of the profile.
func WithTracking() Option {
	return func(c *config) error {
		c.Watch().Track()
		return nil
	}
}

// WithLongHold calls report once for each permit that has been held for d, which
// must be positive. It revokes nothing, and implies [WithTracking].
//
// Each report runs on a goroutine of its own, as with [time.AfterFunc], so it
// must be safe for concurrent use, and a panic in it ends the program. It may
// block, and may call the gate. The permit may be released while it runs.
func WithLongHold(d time.Duration, report func(Holder)) Option {
	return func(c *config) error {
		if report == nil {
			return setting.Invalid("WithLongHold needs a function to report to, got nil")
		}
		c.Watch().OnLongHold(d, func(h observe.Holder) { report(h) })
		return setting.Positive("WithLongHold", d)
	}
}

// Holders lists the permits held, oldest first, or nothing without
// [WithTracking]. A permit is listed by the time its acquire returns, and gone by
// the time its first release does.
//
// [Gate.Release] does not say whose units it returns, so they are taken off the
// oldest holders.
func (g *Gate) Holders() []Holder { return observe.Holders[Holder](g.watcher) }
