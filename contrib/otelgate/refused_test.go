package otelgate_test

import (
	"errors"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/contrib/otelgate"
)

func TestADryRunsRefusalsAreCountedApartFromRealOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(otelgate.WithMostRefused(1))
		dry := permitgate.DryRun(must(permitgate.New(1, permitgate.WithQueueCapacity(0), permitgate.WithObserver(r.Observer()))))
		must(r.Watch(dry))
		for range 3 {
			must(dry.Enter(t.Context(), permitgate.Request{Key: "acme", Route: "search"}))
		}
		r.wantEvents(t, series{
			"acquires admitted": 1, "wait.duration admitted count": 1, "wait.duration admitted sum": 0, "dry_run.refusals queue_full": 2,
		})
		r.wantNonzeroLevels(t, series{
			"capacity": 1, "active": 1, "dry_run": 1,
			"most_refused.keys dry_run=true,key=acme,name=test": 2, "most_refused.routes dry_run=true,name=test,route=search": 2,
		})
	})
}

func TestAKeyThatIsNoLongerRefusedMostLosesItsSeries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(otelgate.WithMostRefused(1))
		for i := range 3 {
			for _, key := range []string{"quiet", strconv.Itoa(i), strconv.Itoa(i)} {
				r.Observer().OnRefuse(permitgate.RefuseEvent{Key: key, Err: permitgate.ErrShed})
			}
			r.wantLevels(t, series{"most_refused.keys dry_run=false,key=" + strconv.Itoa(i) + ",name=test": 2})
			time.Sleep(time.Minute)
		}
		r.wantLevels(t, series{})
	})
}

func TestADryRunOfAChainCannotBeWatched(t *testing.T) {
	chain := permitgate.Chain(must(permitgate.New(1)), must(permitgate.New(2)))
	if _, err := must(otelgate.New("api")).Watch(permitgate.DryRun(chain)); !errors.Is(err, permitgate.ErrInvalidConfig) {
		t.Errorf("got %v", err)
	}
}
