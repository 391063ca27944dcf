// Package proptest checks a gate against package model. Use it in the tests of
// your own limiter, or of a wrapper around this library's: describe it in a
// [Subject], and call [Check].
//
// The checks are those that permitgate runs on itself, which
// docs/verification.md describes. They take their seed and their size from the
// test flags of pgregory.net/rapid: -rapid.seed (by default a fresh one) and
// -rapid.checks (by default 100).
package proptest

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/proptest/internal/call"
)

// A Subject is a kind of gate to check. With no feature switched on it is a
// strict FIFO semaphore of unit weights, with an unbounded queue.
//
// Features may be added, and will be off by default, so name the fields that
// you set.
type Subject struct {
	// New makes a gate, and is called many times. It is often called in a
	// testing/synctest bubble, so gates must not share channels or timers.
	New func(Config) (Gate, error)

	Weights       bool // a caller may take several units, and capacities reach math.MaxInt64
	Bypass        bool // a waiter that does not fit is passed over, without limit
	MaxBypass     bool // New honours Config.MaxBypass, whatever Bypass says
	QueueCapacity bool // New honours Config.QueueCapacity
	InitialTokens bool // New honours Config.InitialTokens
	MaxWait       bool // New honours Config.MaxWait
	DoubleRelease bool // a second release of a permit does nothing
	Validation    bool // numbers out of range, and weights above the capacity, are refused
	MaxWeight     bool // New honours Config.MaxWeight
	Shedding      bool // New honours Config.Shedding
	Shrunk        bool // a waiter that a shrink fails gets ErrShrunk, and not just ErrTooHeavy
	Gathering     bool // without a bypass bound, units gather for a heavy waiter as on a gate with no options
}

// A Config is what [Subject.New] is to make. The fields are permitgate's
// options of the same names, and vary only if the subject has that feature.
// More may be added.
type Config struct {
	Capacity      int64
	InitialTokens int64         // or else Capacity
	QueueCapacity int           // or else permitgate.Unbounded
	MaxBypass     int           // or else 0, or permitgate.Unbounded with Subject.Bypass
	MaxWait       time.Duration // 0 is none
	MaxWeight     int64         // 0 is none
	Shedding      bool
	Gathering     bool // give no WithMaxBypass; with Subject.MaxBypass it is false for some Unbounded gates
}

// A Gate adapts one gate. Each function stands for the method of
// [permitgate.Gate] with that name, and fails with an error that matches the
// one that the method would give, or with ctx.Err() itself.
//
// Leave nil what the gate lacks; it needs only Acquire or TryAcquire. Every gate
// of a subject must set the same fields. More may be added, so name them.
type Gate struct {
	// These return a function that releases the permit, or else nil and an error.
	Acquire    func(ctx context.Context, weight int64) (release func(), err error)
	TryAcquire func(weight int64) (release func(), err error)

	Release func(units int64) (freed int64)
	Refill  func(units int64) (freed int64)

	// ResetAvailable is Reset with [permitgate.WithAvailable].
	Reset          func(reason error) error
	ResetAvailable func(reason error, units int64) error

	Resize   func(capacity int64) error
	Close    func()
	Drain    func(ctx context.Context) error
	Snapshot func() permitgate.Snapshot

	// Stop is called last, to end any goroutine that the gate owns. One that is
	// still blocked afterwards fails the check.
	Stop func()

	// Enter switches priorities on. It is called instead of Acquire, which it
	// needs too, for any priority but 0. The request has a weight and no key.
	Enter func(ctx context.Context, r permitgate.Request) (release func(), err error)

	ResizeQueue func(waiters int) error
	Backlog     func() (units, heaviest int64)
	Screen      func(r permitgate.Request) error
}

// Check fails the test unless the subject follows the rules of permitgate's
// gate. It runs three subtests:
//
//   - sequential makes one call at a time, and compares every outcome with the
//     model's. A failure shrinks to a short transcript for [Replay].
//   - linearizable makes calls from several goroutines, and looks for an order
//     of them that the model allows. A failure names a web page that shows it.
//   - hammer loads several gates on the real clock, and counts their holders.
//     Run it with -race, and with -cpu 1,2,8.
func Check(t *testing.T, s Subject) {
	t.Helper()
	k, err := newKit(t, s)
	if err != nil {
		t.Fatal(err)
	}
	seed, checks := rapidFlag[uint64]("seed"), rapidFlag[int]("checks")
	if seed == 0 {
		seed = rand.Uint64()
	}
	run := func(name string, method func(*testing.T) (int, error)) {
		t.Run(name, func(t *testing.T) {
			calls, err := method(t)
			if err != nil {
				t.Fatal(err)
			}
			t.Logf("%d calls", calls)
		})
	}
	run("sequential", k.sequential)
	run("linearizable", func(t *testing.T) (int, error) {
		counts, err := k.linearizable(t, seed, 3*checks)
		return counts.calls, err
	})
	run("hammer", func(*testing.T) (int, error) { return k.hammer(seed, 3*checks) })
}

// Replay plays a transcript that [Check] printed, or one that you wrote, and
// fails the test where the subject departs from the model. Text after // on a
// line is ignored. docs/guide/testing.md lists the calls.
func Replay(t *testing.T, s Subject, transcript string) {
	t.Helper()
	k, err := newKit(t, s)
	if err == nil {
		err = k.replay(t, transcript)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// A kit runs the checks on one subject.
type kit struct {
	Subject
	own    bool      // it is this library's gate, with the calls and rules that a Subject cannot describe
	sample call.Gate // only to see which of its functions are set

	// These have scripts try rules 27 and 26: requests under way, and keys that take turns.
	aged, keyed bool

	// apart comes between a script's acquires, so that no two waits run out at one
	// instant. A gate with a timer for each waiter would end them in any order.
	apart time.Duration
}

func newKit(t *testing.T, s Subject) (*kit, error) {
	if s.New == nil {
		return nil, errors.New("proptest: Subject.New is nil")
	}
	k := &kit{Subject: s, apart: time.Nanosecond}
	err := call.InBubble(t, func() (err error) {
		if k.sample, err = k.open(k.defaults(1)); err == nil && k.sample.Stop != nil {
			k.sample.Stop()
		}
		return err
	})
	switch {
	case err != nil:
		return nil, fmt.Errorf("proptest: making a gate of capacity 1: %w", err)
	case !k.has(call.Acquire) && !k.has(call.Try):
		return nil, errors.New("proptest: the Gate has neither Acquire nor TryAcquire")
	case k.hasPriorities() && !k.has(call.Acquire):
		return nil, errors.New("proptest: the Gate has Enter but not Acquire")
	}
	return k, nil
}

func (k *kit) has(v call.Verb) bool { return k.sample.Has(v) }

func (k *kit) hasPriorities() bool { return k.sample.Enter != nil }

func (k *kit) open(c call.Config) (call.Gate, error) {
	if k.own {
		g, err := c.New()
		return call.Adapt(g), err
	}
	g, err := k.New(Config{c.Capacity, c.InitialTokens, c.QueueCapacity, c.MaxBypass, c.MaxWait, c.MaxWeight, c.Shedding, c.Gathering})
	return call.Gate{Funcs: call.Funcs(g)}, err
}

func rapidFlag[T any](name string) T {
	return flag.Lookup("rapid." + name).Value.(flag.Getter).Get().(T)
}
