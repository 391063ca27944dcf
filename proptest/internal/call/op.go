// Package call turns a gate's calls into data, which can be printed, parsed,
// applied to the model and made on a real gate. All the checks share it.
package call

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/permitgate/permitgate/model"
)

// A Verb is a kind of call.
type Verb string

// The verbs. Cancel and Sleep act on a context and on the clock. Churn tries for
// one unit N times, and releases each that it gets: it ages a queue in one line,
// and must not race with other calls.
const (
	Acquire        Verb = "acquire"
	Try            Verb = "try"
	Release        Verb = "release" // a permit
	Shrink         Verb = "shrink"  // the same
	Limits         Verb = "limits"
	ReleaseUnits   Verb = "release-units"
	Refill         Verb = "refill"
	Reset          Verb = "reset"
	ResetAvailable Verb = "reset-available"
	Resize         Verb = "resize"
	ResizeQueue    Verb = "resize-queue"
	Close          Verb = "close"
	Drain          Verb = "drain"
	Snapshot       Verb = "snapshot"
	Backlog        Verb = "backlog"
	Screen         Verb = "screen"
	Churn          Verb = "churn"
	Cancel         Verb = "cancel"
	Sleep          Verb = "sleep"
)

var operands = map[Verb]struct{ id, n bool }{
	Acquire: {true, true}, Try: {true, true}, Shrink: {true, true},
	Release: {id: true}, Drain: {id: true}, Cancel: {id: true},
	ReleaseUnits: {n: true}, Refill: {n: true}, ResetAvailable: {n: true}, Resize: {n: true}, Sleep: {n: true},
	ResizeQueue: {n: true}, Churn: {n: true}, Screen: {n: true}, Limits: {n: true},
	Reset: {}, Close: {}, Snapshot: {}, Backlog: {},
}

// An Op is one call. Its text is like "acquire #3 2 p=-1 dead &".
type Op struct {
	Verb      Verb
	ID        model.ID // of this acquire, try or drain; or of the one to release, shrink or cancel
	N         int64    // units, waiters, tries, or milliseconds to sleep
	Priority  int8     // of an acquire or a screen
	Key       int64    // of an acquire: both its name and its share, or 0 for none
	Age       int64    // of an acquire's request, in milliseconds; its priority is then that of the request
	MaxWeight int64    // of limits, whose N is the capacity
	Refuse    bool     // the same
	Strict    bool     // the same
	Dead      bool     // its context has already ended
	Endless   bool     // its context cannot end
	Hurry     bool     // the next call follows before the gate has come to rest
}

// MayWait reports whether the rules ever let the call block.
func (op Op) MayWait() bool { return op.Verb == Acquire || op.Verb == Drain }

// Ranked reports whether the call has a priority.
func (op Op) Ranked() bool { return op.Verb == Acquire || op.Verb == Screen }

// Opens reports whether the call brings in a new ID.
func (op Op) Opens() bool { return op.MayWait() || op.Verb == Try }

// Duration is how long a Sleep takes.
func (op Op) Duration() time.Duration { return time.Duration(op.N) * time.Millisecond }

func (op Op) age() time.Duration { return time.Duration(op.Age) * time.Millisecond }

func (op Op) key() string {
	if op.Key == 0 {
		return ""
	}
	return strconv.FormatInt(op.Key, 10)
}

// shareOf gives a key the share that is its name.
func shareOf(key string) int64 {
	share, _ := strconv.ParseInt(key, 10, 64)
	return share
}

func (op Op) String() string {
	text := string(op.Verb)
	if operands[op.Verb].id {
		text += " #" + strconv.Itoa(int(op.ID))
	}
	if operands[op.Verb].n {
		text += " " + strconv.FormatInt(op.N, 10)
	}
	if op.Ranked() && op.Priority != 0 {
		text += " p=" + strconv.Itoa(int(op.Priority))
	}
	if op.Key != 0 {
		text += " key=" + op.key()
	}
	if op.Age != 0 {
		text += " age=" + strconv.FormatInt(op.Age, 10)
	}
	if op.MaxWeight != 0 {
		text += " max=" + strconv.FormatInt(op.MaxWeight, 10)
	}
	if op.Refuse {
		text += " refuse"
	}
	if op.Strict {
		text += " strict"
	}
	if op.Dead {
		text += " dead"
	}
	if op.Endless {
		text += " endless"
	}
	if op.Hurry {
		text += " &"
	}
	return text
}

// Parse reads what [Op.String] wrote.
func Parse(text string) (Op, error) {
	words := strings.Fields(text)
	var op Op
	for i, word := range words {
		switch {
		case i == 0:
			op.Verb = Verb(word)
		case word == "dead":
			op.Dead = true
		case word == "endless":
			op.Endless = true
		case word == "strict":
			op.Strict = true
		case word == "refuse":
			op.Refuse = true
		case strings.HasPrefix(word, "max="):
			op.MaxWeight, _ = strconv.ParseInt(word[4:], 10, 64)
		case strings.HasPrefix(word, "key="):
			op.Key, _ = strconv.ParseInt(word[4:], 10, 64)
		case strings.HasPrefix(word, "age="):
			op.Age, _ = strconv.ParseInt(word[4:], 10, 64)
		case word == "&":
			op.Hurry = true
		case strings.HasPrefix(word, "p="):
			priority, _ := strconv.Atoi(word[2:])
			op.Priority = int8(priority)
		case word[0] == '#':
			id, _ := strconv.Atoi(word[1:])
			op.ID = model.ID(id)
		default:
			op.N, _ = strconv.ParseInt(word, 10, 64)
		}
	}
	// A word that was misread above, or a missing one, does not survive printing.
	if _, known := operands[op.Verb]; !known || op.String() != strings.Join(words, " ") {
		return Op{}, fmt.Errorf("%q is not a call", text)
	}
	return op, nil
}

// spareID is for calls on the model that a transcript does not number.
const spareID = math.MinInt

// Apply makes the call on the model.
func (op Op) Apply(g model.Gate) (model.Gate, model.Outcome) {
	switch op.Verb {
	case Acquire:
		return g.Enter(op.ID, model.Request{Weight: op.N, Priority: op.Priority, Key: op.key(), Share: op.Key, Age: op.age()}, op.Dead)
	case Try:
		return g.TryAcquire(op.ID, op.N)
	case Release:
		return g.ReleasePermit(op.ID)
	case Shrink:
		return g.ShrinkPermit(op.ID, op.N)
	case Limits:
		return g.SetLimits(model.Limits{Capacity: op.N, MaxWeight: op.MaxWeight, Refusing: op.Refuse, Strict: op.Strict})
	case ReleaseUnits:
		return g.Release(op.N)
	case Refill:
		return g.Refill(op.N)
	case Reset:
		return g.Reset()
	case ResetAvailable:
		return g.ResetAvailable(op.N)
	case Resize:
		return g.Resize(op.N)
	case ResizeQueue:
		return g.ResizeQueue(int(op.N))
	case Close:
		return g.Close()
	case Drain:
		return g.Drain(op.ID, op.Dead)
	case Cancel:
		return g.Cancel(op.ID)
	case Sleep:
		return g.Sleep(op.Duration())
	case Screen:
		if _, out := g.AcquireAt(op.Priority, spareID, cmp.Or(op.N, 1), false); out.Result != model.Waiting {
			return g, model.Outcome{Result: out.Result}
		}
	case Churn:
		return churn(g, op.N)
	}
	return g, model.Outcome{}
}

// churn reports the tries that were admitted as the units freed.
func churn(g model.Gate, tries int64) (_ model.Gate, all model.Outcome) {
	for range tries {
		var tried, released model.Outcome
		if g, tried = g.TryAcquire(spareID, 1); tried.Result == model.OK {
			g, released = g.ReleasePermit(spareID)
			all.Freed++
			all.Woken = append(append(all.Woken, tried.Woken...), released.Woken...)
		}
	}
	return g, all
}
