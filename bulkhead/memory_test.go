package bulkhead_test

import (
	"context"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
	"github.com/permitgate/permitgate/internal/testsupport/heaptest"
)

// wantFlatMemory allows for a spare partition and a small map in each shard.
func wantFlatMemory(t *testing.T, b *bulkhead.Bulkhead, work func()) {
	t.Helper()
	const allowed = 192 << 10
	before := heaptest.Live()
	work()
	growth := heaptest.Live() - before
	runtime.KeepAlive(b)
	t.Logf("the heap grew by %.0f bytes", growth)
	if growth > allowed {
		t.Errorf("want at most %d", allowed)
	}
}

func TestAMillionKeysSeenOnceLeaveMemoryFlat(t *testing.T) {
	b := keyed(t, 1)
	hold(t, b, "held throughout", 1)
	wantFlatMemory(t, b, func() {
		for i := range manyCalls {
			wantErr(t, b.Do(t.Context(), strconv.Itoa(i), nothing), nil)
		}
	})
	wantRefused(t, b, "held throughout", 1, permitgate.ErrUnavailable)
}

func TestMemoryComesBackAfterABurstOfLiveKeys(t *testing.T) {
	b := keyed(t, 1)
	wantFlatMemory(t, b, func() {
		permits := make([]*bulkhead.Permit, min(manyCalls, 100_000))
		for i := range permits {
			permits[i] = hold(t, b, strconv.Itoa(i), 1)
		}
		for _, permit := range permits[128:] { // most shards never become empty
			permit.Release()
		}
	})
}

func TestAKeyDoesNotPinTheMemoryItWasSlicedFrom(t *testing.T) {
	b := keyed(t, 1)
	wantFlatMemory(t, b, func() {
		request := strings.Repeat("x", 4<<20)
		hold(t, b, request[:8], 1)
		hold(t, b, request[:9], 1).Release()
		hold(t, b, request, 1).Release()
	})
}

func TestWaitersThatLeaveInTurnKeepMemoryFlat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := keyed(t, 1, bulkhead.WithTotal(1), bulkhead.WithQueueCapacity(2))
		hold(t, b, "a", 1)
		defer start(b, "a", 1).cancel()
		wantFlatMemory(t, b, func() {
			for range manyCalls / 10 {
				waiter := start(b, "a", 1)
				waiter.cancel()
				waiter.returns(t, context.Canceled)
			}
		})
	})
}

func TestACallThatDoesNotWaitAllocatesNothing(t *testing.T) {
	ctx := t.Context()
	for name, build := range allKinds {
		b := build(t, 1, bulkhead.WithMaxWait(time.Second), bulkhead.WithQueueCapacity(0))
		allocations := testing.AllocsPerRun(100, func() {
			wantErr(t, b.Do(ctx, "a", nothing), nil)
			permit, err := b.Acquire(ctx, "a")
			wantErr(t, err, nil)
			defer permit.Release()
			_, err = b.AcquireN(ctx, "a", 1)
			wantErr(t, err, permitgate.ErrQueueFull)
			_, err = b.TryAcquire("a")
			wantErr(t, err, permitgate.ErrUnavailable)
			_, err = b.TryAcquireN("a", 1)
			wantErr(t, err, permitgate.ErrUnavailable)
		})
		if allocations != 0 {
			t.Errorf("%s: %v allocations, want none", name, allocations)
		}
	}
}
