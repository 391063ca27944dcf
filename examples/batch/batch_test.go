package batch_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate/examples/batch"
)

// A backend serves so many calls at once in 10 ms each. More than that only slow each other down.
type backend struct {
	capacity             int64
	inFlight, done, busy atomic.Int64 // busy is the sum of the calls' durations
}

func (b *backend) process(context.Context, int) error {
	took := 10 * time.Millisecond * time.Duration(max(b.inFlight.Add(1), b.capacity)) / time.Duration(b.capacity)
	time.Sleep(took)
	b.inFlight.Add(-1)
	b.busy.Add(int64(took))
	b.done.Add(1)
	return nil
}

func TestEveryItemIsDoneNearTheBackendsBestSpeedWithoutBuryingIt(t *testing.T) {
	for _, capacity := range []int64{4, 32} {
		synctest.Test(t, func(t *testing.T) {
			const items = 10_000
			b, began := &backend{capacity: capacity}, time.Now()
			if err := batch.Each(t.Context(), make([]int, items), b.process); err != nil || b.done.Load() != items {
				t.Fatalf("%d items were done, and the error is %v", b.done.Load(), err)
			}
			took, best := time.Since(began), items*10*time.Millisecond/time.Duration(capacity)
			meanInFlight := float64(b.busy.Load()) / float64(took)
			t.Logf("a backend of %d took %v of a possible %v, with %.1f calls in flight", capacity, took, best, meanInFlight)
			if took > best*3/2 || meanInFlight > 4*float64(capacity) {
				t.Fail()
			}
		})
	}
}

func TestTheFirstErrorStopsTheBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, failure := &backend{capacity: 4}, errors.New("bad item")
		items := make([]int, 10_000)
		items[100] = 1
		err := batch.Each(t.Context(), items, func(ctx context.Context, item int) error {
			if item == 1 {
				return failure
			}
			return b.process(ctx, item)
		})
		if err != failure || b.done.Load() == int64(len(items)-1) {
			t.Errorf("got %v after %d items", err, b.done.Load())
		}
	})
}

func TestACancelledBatchIsNoSuccess(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := batch.Each(ctx, []int{1}, new(backend).process); err != context.Canceled {
		t.Errorf("got %v", err)
	}
}
