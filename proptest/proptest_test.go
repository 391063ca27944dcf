package proptest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/proptest/internal/call"
	"github.com/permitgate/permitgate/proptest/internal/history"
)

func TestASubjectThatCannotBeCheckedIsRefused(t *testing.T) {
	for want, newGate := range map[string]func(Config) (Gate, error){
		"Subject.New is nil":             nil,
		"neither Acquire nor TryAcquire": func(Config) (Gate, error) { return Gate{}, nil },
		"Enter but not Acquire": func(c Config) (Gate, error) {
			g, err := realGate.New(c)
			g.Acquire = nil
			return g, err
		},
		"capacity 1: no database": func(Config) (Gate, error) { return Gate{}, errors.New("no database") },
	} {
		if _, err := newKit(t, Subject{New: newGate}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// altered is the real gate with a change to its adapter.
func altered(t *testing.T, change func(*Gate)) *kit {
	return mustKit(t, withEveryFeature(func(c Config) (Gate, error) {
		g, err := realGate.New(c)
		change(&g)
		return g, err
	}))
}

func TestABadTranscriptIsRefusedWithItsLine(t *testing.T) {
	k := altered(t, func(g *Gate) { g.Resize, g.Enter = nil, nil })
	for transcript, want := range map[string]string{
		"// nothing":                   "empty",
		"try #1 1":                     `"try #1 1" does not start with "new"`,
		"new many":                     `capacity in "new many"`,
		"new 1 colour=2":               `unknown option "colour"`,
		"new 0\nclose":                 "makes no gate",
		"new 1\njump":                  `"jump" is not a call`,
		"new 1\nacquire #1":            `"acquire #1" is not a call`,
		"new 1\nacquire #1 two":        `"acquire #1 two" is not a call`,
		"new 1\nacquire #1 1 p=128":    "is not a call",
		"new 1\ntry #1 1 p=1":          "is not a call",
		"new 1\nchurn -1":              "is not between",
		"new 1\nacquire #1 1 p=1":      "the Gate lacks",
		"new 1\nresize 2":              "the Gate lacks",
		"new 1\ntry #1 1\ndrain #1":    "reuses the number",
		"new 1\nrelease #1":            "no earlier call to release",
		"new 1\ntry #1 1\ncancel #1":   "no earlier call to cancel",
		"new 1\nsleep 999999999999999": "is not between",
	} {
		if err := k.replay(t, transcript); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", transcript, err, want)
		}
	}
}

func TestAReplyThatNoRuleAllowsIsNamed(t *testing.T) {
	for want, acquire := range map[string]func(context.Context) (func(), error){
		"both or neither": func(context.Context) (func(), error) { return nil, nil },
		"panic: oops":     func(context.Context) (func(), error) { panic("oops") },
		"nor ctx.Err()":   func(ctx context.Context) (func(), error) { return nil, context.Cause(ctx) },
		"reset's reason":  func(context.Context) (func(), error) { return nil, permitgate.ErrReset },
		"ErrOverloaded": func(context.Context) (func(), error) {
			return nil, fmt.Errorf("%w: %w", permitgate.ErrClosed, permitgate.ErrOverloaded)
		},
	} {
		k := altered(t, func(g *Gate) {
			g.Acquire = func(ctx context.Context, _ int64) (func(), error) { return acquire(ctx) }
		})
		if err := k.replay(t, "new 1\nacquire #1 1 dead"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestACallThatBlocksWronglyFailsInsteadOfHanging(t *testing.T) {
	k := altered(t, func(g *Gate) {
		g.Drain = func(ctx context.Context) error {
			<-ctx.Done()
			return nil
		}
	})
	if err := k.replay(t, "new 1\ndrain #1"); err == nil || !strings.Contains(err.Error(), "stayed blocked") {
		t.Errorf("got %v", err)
	}
}

func TestStopEndsAGatesOwnGoroutine(t *testing.T) {
	setFlag(t, "rapid.checks", "10")
	Check(t, Subject{Bypass: true, Weights: true, New: func(c Config) (Gate, error) {
		g, err := realGate.New(c)
		stop := make(chan struct{})
		go func() { <-stop }()
		return Gate{Acquire: g.Acquire, Stop: func() { close(stop) }}, err
	}})
}

func TestEachFeatureOfTheQueueCanBeSwitchedOnAlone(t *testing.T) {
	setFlag(t, "rapid.checks", "10")
	for name, c := range map[string]struct {
		Subject
		keep func(to *Gate, from Gate)
	}{
		"max weight":   {Subject{Weights: true, MaxWeight: true}, func(to *Gate, from Gate) { to.Resize = from.Resize }},
		"shedding":     {Subject{Shedding: true}, func(*Gate, Gate) {}},
		"priorities":   {Subject{}, func(to *Gate, from Gate) { to.Enter = from.Enter }},
		"resize queue": {Subject{}, func(to *Gate, from Gate) { to.ResizeQueue = from.ResizeQueue }},
		"backlog":      {Subject{Weights: true}, func(to *Gate, from Gate) { to.Backlog = from.Backlog }},
		"screen":       {Subject{QueueCapacity: true}, func(to *Gate, from Gate) { to.Screen = from.Screen }},
	} {
		c.New = func(config Config) (Gate, error) {
			if config.MaxWeight != 0 && !c.MaxWeight || config.Shedding && !c.Shedding {
				return Gate{}, errors.New("asked for an option that is switched off")
			}
			whole, err := realGate.New(config)
			g := Gate{Acquire: whole.Acquire}
			c.keep(&g, whole)
			return g, err
		}
		t.Run(name, func(t *testing.T) { Check(t, c.Subject) })
	}
}

func TestAHistoryThatFailsLeavesNoClientAsleep(t *testing.T) {
	config := call.Defaults(1)
	config.MaxWait = time.Millisecond
	holder, waiter, sleep := call.Op{Verb: call.Try, ID: 1, N: 1}, call.Op{Verb: call.Acquire, ID: 2, N: 1}, call.Op{Verb: call.Sleep, N: 1}
	err := call.InBubble(t, func() error {
		neverTimesOut, _ := call.Defaults(1).New()
		rec := history.NewRecorder(config, call.Adapt(neverTimesOut), []call.Op{holder, waiter})
		err := runClients(rec, [][]call.Op{{holder, waiter}, {sleep, sleep, sleep}}, func(int) int { return 0 })
		rec.Stop(err)
		return err
	})
	if want := `"acquire #2 1" outlasts the maximum wait`; fmt.Sprint(err) != want {
		t.Errorf("got %v, want only %s", err, want)
	}
}
