package promgate_test

import (
	"context"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
	"github.com/permitgate/permitgate/contrib/promgate"
)

func TestADryRunsRefusalsAreCountedApartFromRealOnes(t *testing.T) {
	r := newRig(promgate.WithMostRefused(1))
	dry := permitgate.DryRun(must(bulkhead.NewKeyed(1, bulkhead.WithQueueCapacity(0), bulkhead.WithObserver(r.Observer()))))
	check(r.Watch(dry))
	if got := scrape(t, r.registry)[`permitgate_dry_run_refusals_total{permitgate_name="test",permitgate_outcome="key_limit"}`]; got != "0" {
		t.Errorf("the counter starts at %q", got)
	}
	request := permitgate.Request{Key: "acme", Route: "search"}
	for range 3 {
		must(dry.Enter(t.Context(), request))
	}
	r.want(t, "_total|dry_run|most", series{
		"dry_run": "1", "acquires_total admitted 0": "1", "dry_run_refusals_total key_limit": "2",
		"most_refused_keys true acme": "2", "most_refused_routes true search": "2",
	})
	dry.Enforce(true)
	_, _ = dry.Enter(t.Context(), request)
	r.want(t, "_total|dry_run|keys", series{
		"acquires_total admitted 0": "1", "acquires_total key_limit 0": "1", "dry_run_refusals_total key_limit": "2",
		"most_refused_keys true acme": "2", "most_refused_keys false acme": "1",
	})
}

func TestOnlyTheMostRefusedAreNamedAndOnlyForAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(promgate.WithMostRefused(2))
		refuse := func(times int, key string, err error) {
			for range times {
				r.Observer().OnRefuse(permitgate.RefuseEvent{Key: key, Err: err})
			}
		}
		for i := range 100 {
			refuse(1, strconv.Itoa(i), permitgate.ErrShed)
		}
		refuse(9, "impatient", context.Canceled)
		refuse(5, "noisy", permitgate.ErrKeyLimit)
		refuse(2, "\xff", permitgate.ErrShed)
		refuse(2, "\xfe", context.DeadlineExceeded)
		r.want(t, "most", series{"most_refused_keys false noisy": "5", "most_refused_keys false \uFFFD": "4"})
		time.Sleep(time.Minute)
		r.want(t, "most", series{})
	})
}
