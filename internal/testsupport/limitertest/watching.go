package limitertest

import (
	"context"
	"runtime/pprof"
	"slices"
	"strings"
	"time"

	"github.com/permitgate/permitgate"
)

var watching = []promise{
	{"EventsCarryTheKeyAndThePriority", func(t *trial) {
		events := t.startObserved(Settings{})
		t.hold(permitgate.Request{}).Release()
		events.want(permitgate.AdmitEvent{Weight: 1}, permitgate.ReleaseEvent{Weight: 1})

		r := permitgate.Request{Weight: 3, Key: key, Priority: permitgate.PriorityHigh}
		permit := t.hold(r)
		events.want(permitgate.AdmitEvent{Weight: 3, Key: key, Priority: r.Priority})
		refused := func(err error) permitgate.RefuseEvent {
			return permitgate.RefuseEvent{Weight: 3, Err: err, Key: key, Priority: r.Priority}
		}
		events.want(refused(t.refusal(t.Context(), r, permitgate.ErrQueueFull)))
		events.want(refused(t.refusal(ended(), r, context.Canceled)))
		events.want(refused(t.limiter.Screen(r)))
		permit.Release()
		permit.Release()
		t.wantError(t.limiter.Screen(r), nil)
		events.want(permitgate.ReleaseEvent{Weight: 3, Key: key, Priority: r.Priority})
	}},

	{"ACallThatWaitsIsOneEvent", func(t *trial) {
		const maxWait = 20 * time.Millisecond
		events := t.startObserved(Settings{QueueCapacity: 1, MaxWait: maxWait})
		permit := t.hold(weighing(Capacity))
		err := t.refusal(t.Context(), weighing(1), permitgate.ErrWaitTimeout)
		permit.Release()
		events.want(
			permitgate.AdmitEvent{Weight: Capacity, Key: key},
			permitgate.RefuseEvent{Weight: 1, Wait: maxWait, Err: err, Key: key},
			permitgate.ReleaseEvent{Weight: Capacity, Hold: maxWait, Key: key},
		)
	}},

	{"AnObserversPanicReachesTheCallerAndLeaksNothing", func(t *trial) {
		for _, o := range []permitgate.Observer{
			{OnAdmit: func(permitgate.AdmitEvent) { panic(errWork) }},
			{OnRelease: func(permitgate.ReleaseEvent) { panic(errWork) }},
		} {
			t.start(Settings{Observer: &o, Tracking: true})
			if got := alone(func() {
				_ = permitgate.Run(t.Context(), t.limiter, weighing(2), func(context.Context) error { return nil })
			}); got != errWork {
				t.Fatalf("recovered %v", got)
			}
			t.wantLevels(0, 0)
			t.wantHolders()
		}
	}},

	{"NobodyIsListedWithoutTracking", func(t *trial) {
		t.start(Settings{})
		t.hold(weighing(1))
		t.wantHolders()
	}},

	{"TrackingListsEachHolderOnceWithItsCallersStack", func(t *trial) {
		t.start(Settings{Tracking: true})
		profile := pprof.Lookup("permitgate")
		first, second := t.hold(weighing(3)), t.hold(weighing(1))
		t.refuse(t.Context(), weighing(1), permitgate.ErrQueueFull)
		t.wantHolders(3, 1)
		var text strings.Builder
		t.wantError(profile.WriteTo(&text, 1), nil)
		if n := strings.Count(text.String(), holdFrame); n != 2 {
			t.Fatalf("the profile has %d of the two holders' stacks:\n%s", n, &text)
		}
		first.Release()
		t.wantHolders(1)
		second.Release()
		t.wantHolders()
	}},

	{"ALongHoldIsReported", func(t *trial) {
		const long = 20 * time.Millisecond
		reports := make(chan permitgate.Holder, 2)
		t.start(Settings{LongHold: long, OnLongHold: func(h permitgate.Holder) { reports <- h }})
		t.hold(weighing(2))
		h := receive(t, reports)
		t.wantHolder(h, 2)
		t.wantHolders(2)
		if time.Sleep(2 * long); h.Age < long || len(reports) > 0 {
			t.Fatalf("reported after %v, and %d times more", h.Age, len(reports))
		}
	}},
}

// holdFrame is where the stack of a permit from [trial.hold] starts.
const holdFrame = "limitertest.(*trial).hold"

func (t *trial) wantHolders(weights ...int64) {
	t.Helper()
	holders := t.limiter.(interface{ Holders() []permitgate.Holder }).Holders()
	if len(holders) != len(weights) {
		t.Fatalf("holders are %v, want weights %v", holders, weights)
	}
	for i, h := range holders {
		t.wantHolder(h, weights[i])
	}
}

func (t *trial) wantHolder(h permitgate.Holder, weight int64) {
	t.Helper()
	if top, _, _ := strings.Cut(h.Stack, "\n"); h.Weight != weight || h.Key != key || h.Age < 0 || !strings.HasSuffix(top, holdFrame) {
		t.Fatalf("got %v\nwant weight %d and key %q, held by %s", h, weight, key, holdFrame)
	}
}

// A log is the events that a trial has not yet checked. They all come on the
// trial's own goroutine.
type log struct {
	*trial
	events []any
}

func (t *trial) startObserved(s Settings) *log {
	l := &log{trial: t}
	s.Observer = &permitgate.Observer{
		OnAdmit:   func(e permitgate.AdmitEvent) { l.events = append(l.events, e) },
		OnRefuse:  func(e permitgate.RefuseEvent) { l.events = append(l.events, e) },
		OnRelease: func(e permitgate.ReleaseEvent) { l.events = append(l.events, e) },
	}
	t.start(s)
	return l
}

func (l *log) want(events ...any) {
	l.Helper()
	if !slices.EqualFunc(l.events, events, func(got, want any) bool {
		return got == want || l.subject.RealTime && timeless(got) == timeless(want)
	}) {
		l.Fatalf("events are\n%#v, want\n%#v", l.events, events)
	}
	l.events = nil
}

func timeless(event any) any {
	switch e := event.(type) {
	case permitgate.AdmitEvent:
		e.Wait = 0
		return e
	case permitgate.RefuseEvent:
		e.Wait = 0
		return e
	case permitgate.ReleaseEvent:
		e.Hold = 0
		return e
	}
	return event
}
