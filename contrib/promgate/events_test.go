package promgate_test

import (
	"errors"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
	"github.com/permitgate/permitgate/contrib/promgate"
	"github.com/permitgate/permitgate/telemetry"
)

func TestOutcomesWaitsAndHoldsAreRecordedByPriorityInSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig()
		gate := must(permitgate.New(1, permitgate.WithMaxWait(time.Second), permitgate.WithObserver(r.Observer())))
		time.AfterFunc(1250*time.Millisecond, must(gate.Acquire(t.Context())).Release)
		_, _ = gate.Enter(t.Context(), permitgate.Request{Priority: permitgate.PriorityLow})
		must(gate.Enter(t.Context(), permitgate.Request{Priority: permitgate.PriorityCritical}))
		synctest.Wait()

		r.want(t, "_total|_sum", series{
			"acquires_total admitted 0": "1", "hold_duration_seconds_sum 0": "1.25",
			"acquires_total wait_timeout -64": "1", "wait_duration_seconds_sum wait_timeout -64": "1",
			"acquires_total admitted 127": "1", "wait_duration_seconds_sum admitted 127": "0.25",
		})
	})
}

func TestAdmissionsWithNoWaitAreInEveryBucketOnceHoweverOftenTheyAreScraped(t *testing.T) {
	r := newRig()
	const pattern = `_total|^wait.*(_count|_sum| 0.0001| 30| \+Inf)`
	r.Observer().OnAdmit(permitgate.AdmitEvent{})
	r.want(t, "wait.*_count", series{"wait_duration_seconds_count admitted 0": "1"})
	r.Observer().OnAdmit(permitgate.AdmitEvent{})
	r.Observer().OnAdmit(permitgate.AdmitEvent{Wait: time.Second})
	r.want(t, pattern, series{
		"acquires_total admitted 0": "3", "wait_duration_seconds_count admitted 0": "3", "wait_duration_seconds_sum admitted 0": "1",
		"wait_duration_seconds_bucket admitted 0 0.0001": "2", "wait_duration_seconds_bucket admitted 0 30": "3",
		"wait_duration_seconds_bucket admitted 0 +Inf": "3",
	})
}

func TestAKeysLimitAndSheddingAreToldFromOtherRefusals(t *testing.T) {
	r := newRig()
	b := must(bulkhead.NewKeyed(1, bulkhead.WithTotal(1), bulkhead.WithQueueCapacity(0), bulkhead.WithObserver(r.Observer())))
	for _, key := range []string{"a", "a", "b"} {
		_, _ = b.Enter(t.Context(), permitgate.Request{Key: key})
	}
	r.Observer().OnRefuse(permitgate.RefuseEvent{Err: permitgate.ErrShed})
	r.want(t, "_total", series{
		"acquires_total admitted 0": "1", "acquires_total key_limit 0": "1", "acquires_total queue_full 0": "1", "acquires_total shed 0": "1",
	})
}

func TestEveryOutcomeStartsAtZeroFromAPrioritysFirstCall(t *testing.T) {
	r := newRig()
	r.Observer().OnAdmit(permitgate.AdmitEvent{Priority: 5})
	got := series{}
	for name, value := range scrape(t, r.registry) {
		got[shorten(name)] = value
	}
	for _, outcome := range telemetry.Outcomes() {
		if outcome == "admitted" {
			continue // the call above was counted there
		}
		if normal, other := got["acquires_total "+outcome+" 0"], got["acquires_total "+outcome+" 5"]; normal != "0" || other != "0" {
			t.Errorf("%s starts at %q and %q", outcome, normal, other)
		}
	}
}

func TestKeysAndErrorTextsAddNoSeries(t *testing.T) {
	r := newRig()
	refuse := func(text string) { r.Observer().OnRefuse(permitgate.RefuseEvent{Key: text, Err: errors.New(text)}) }
	refuse("")
	before := len(scrape(t, r.registry))
	for i := range 100 {
		refuse(strconv.Itoa(i))
	}
	if after := len(scrape(t, r.registry)); after != before {
		t.Errorf("%d series became %d", before, after)
	}
	r.want(t, "_total", series{"acquires_total other 0": "101"})
}

func tierOf(key string) string {
	tier, _, _ := strings.Cut(key, "/")
	return tier
}

func TestAKeyIsShownAsItsLabelAndAnyTextIsSafe(t *testing.T) {
	r := newRig(promgate.WithKeyLabel(func(key string) string {
		if key == "" {
			t.Error("it was asked about no key")
		}
		return tierOf(key)
	}))
	limiter := must(telemetry.Observe(must(permitgate.NewCap(1)), r.Observer()))
	for _, key := range []string{"pro/a", "pro/b", "free/c", "\xff/d", "\xfe/e", ""} {
		grant := must(limiter.Enter(t.Context(), permitgate.Request{Key: key}))
		grant.Finish(nil)
	}
	r.want(t, "_total|hold.*_count", series{
		"acquires_total pro admitted 0": "2", "hold_duration_seconds_count pro 0": "2",
		"acquires_total free admitted 0": "1", "hold_duration_seconds_count free 0": "1",
		"acquires_total \uFFFD admitted 0": "2", "hold_duration_seconds_count \uFFFD 0": "2",
		"acquires_total admitted 0": "1", "hold_duration_seconds_count 0": "1",
	})
}

func TestAKeyFunctionThatPanicsLeaksNoUnitsAndSpoilsNoSeries(t *testing.T) {
	r := newRig(promgate.WithKeyLabel(func(key string) string {
		if key == "unknown" {
			panic(key)
		}
		return key
	}))
	gate := must(permitgate.New(1, permitgate.WithQueueCapacity(0), permitgate.WithObserver(r.Observer())))
	func() {
		defer func() {
			if got := recover(); got != "unknown" {
				t.Errorf("recovered %v", got)
			}
		}()
		_, _ = gate.Enter(t.Context(), permitgate.Request{Key: "unknown"})
	}()
	grant := must(gate.Enter(t.Context(), permitgate.Request{Key: "pro"}))
	grant.Finish(nil)
	r.want(t, "_total|hold.*_count", series{"acquires_total pro admitted 0": "1", "hold_duration_seconds_count pro 0": "1"})
}

func TestCallersThatStartASeriesTogetherLoseNoCount(t *testing.T) {
	r, want := newRig(), series{}
	var callers sync.WaitGroup
	for priority := range permitgate.Priority(8) {
		want["acquires_total admitted "+strconv.Itoa(int(priority))] = "8"
		for range 8 {
			callers.Go(func() { r.Observer().OnAdmit(permitgate.AdmitEvent{Priority: priority}) })
		}
	}
	scrape(t, r.registry)
	callers.Wait()
	r.want(t, "_total", want)
}

func TestRecordingDoesNotAllocate(t *testing.T) {
	observer := newRig(promgate.WithKeyLabel(tierOf)).Observer()
	if allocs := testing.AllocsPerRun(100, func() {
		observer.OnAdmit(permitgate.AdmitEvent{Key: "pro/a", Priority: permitgate.PriorityLow})
		observer.OnRefuse(permitgate.RefuseEvent{Key: "pro/a", Err: permitgate.ErrQueueFull})
		observer.OnRelease(permitgate.ReleaseEvent{Key: "pro/a"})
	}); allocs != 0 {
		t.Errorf("got %v allocations", allocs)
	}
}

func BenchmarkAdmitAndRelease(b *testing.B) {
	observer := newRig().Observer()
	for b.Loop() {
		observer.OnAdmit(permitgate.AdmitEvent{})
		observer.OnRelease(permitgate.ReleaseEvent{Hold: time.Millisecond})
	}
}
