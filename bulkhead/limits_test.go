package bulkhead_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
)

func wantCapacity(t tester, b *bulkhead.Bulkhead, key string, want int64) {
	t.Helper()
	if got, err := b.Partition(key); err != nil || got.Capacity != want {
		t.Fatalf("partition %s is %+v, %v; want a capacity of %d", key, got, err, want)
	}
}

func TestAKeyHasItsOwnCapacityOrElseTheDefault(t *testing.T) {
	b := keyed(t, 2, bulkhead.WithCapacityOf(func(key string) int64 { return map[string]int64{"big": 5, "small": 1}[key] }))
	for key, capacity := range map[string]int64{"big": 5, "small": 1, "other": 2} {
		wantCapacity(t, b, key, capacity)
		wantRefused(t, b, key, capacity+1, permitgate.ErrTooHeavy)
		hold(t, b, key, capacity)
		wantRefused(t, b, key, 1, permitgate.ErrUnavailable)
	}
	wantErr(t, b.Resize(3), nil)
	wantCapacity(t, b, "small", 1)
	wantCapacity(t, b, "other", 3)
}

func TestEveryResizeCountsHoldersRevokesNothingAndServesWaiters(t *testing.T) {
	var own atomic.Int64
	for name, resize := range map[string]func(*bulkhead.Bulkhead, int64) error{
		"Resize":      (*bulkhead.Bulkhead).Resize,
		"ResizeTotal": (*bulkhead.Bulkhead).ResizeTotal,
		"Refresh":     func(b *bulkhead.Bulkhead, n int64) error { own.Store(n); return b.Refresh() },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				own.Store(0)
				b := keyed(t, 9, bulkhead.WithTotal(9), bulkhead.WithCapacityOf(func(string) int64 { return own.Load() }))
				wantErr(t, resize(b, 3), nil)
				first, second := hold(t, b, "a", 1), hold(t, b, "a", 2)
				heavy, light := start(b, "a", 3), start(b, "a", 1)

				wantErr(t, resize(b, 2), nil)
				heavy.returns(t, permitgate.ErrShrunk)
				wantLoad(t, b, 3, 1)
				first.Release()
				light.waits(t)

				wantErr(t, resize(b, 3), nil)
				light.returns(t, nil).permit.Release()
				wantRefused(t, b, "a", 2, permitgate.ErrUnavailable)
				second.Release()
				wantIdle(t, b)

				b.Close()
				wantErr(t, resize(b, 1), permitgate.ErrClosed)
			})
		})
	}
}

func TestASnapshotShowsWhatIsHeldAboveAShrunkenCapacity(t *testing.T) {
	for _, b := range []*bulkhead.Bulkhead{lettered(t, 9), lettered(t, 9, bulkhead.WithTotal(9)), keyed(t, 9, bulkhead.WithMaxKeys(4))} {
		hold(t, b, "a", 9)
		wantErr(t, b.Resize(1), nil)
		if s := b.Snapshot(); s.Capacity != 4 || s.Active != 9 {
			t.Errorf("got %+v, want 9 active of 4", s)
		}
		if part, _ := b.Partition("a"); part.Available != -8 {
			t.Errorf("got %+v, want -8 available", part)
		}
	}
}

func TestASizeOfZeroTurnsALimitOffUntilTheNext(t *testing.T) {
	inBubbles(t, bothTables, func(t *testing.T, build maker) {
		b := build(t, 1, bulkhead.WithTotal(2))
		hold(t, b, "a", 1)
		for own, resize := range map[bool]func(int64) error{true: b.Resize, false: b.ResizeTotal} {
			waiter := enter(b, "a", 0)
			wantErr(t, resize(0), nil)
			waiter.returns(t, permitgate.ErrUnavailable).blames(t, own)
			enter(b, "b", 0).returns(t, permitgate.ErrUnavailable).blames(t, own)
			wantErr(t, resize(2), nil)
			hold(t, b, "b", 1).Release()
			wantErr(t, b.Resize(1), nil)
		}
	})
}

func TestBadLimitsAreRefusedByName(t *testing.T) {
	errOf := func(_ *bulkhead.Bulkhead, err error) error { return err }
	with := func(opts ...bulkhead.Option) error { return errOf(bulkhead.NewKeyed(1, opts...)) }
	total, negative := bulkhead.WithTotal(1), func(string) int64 { return -3 }
	for want, err := range map[string]error{
		"WithCapacityOf needs a function":                           with(bulkhead.WithCapacityOf(nil)),
		"WithCapacityOf is for NewKeyed":                            errOf(bulkhead.New(1, 1, bulkhead.WithCapacityOf(negative))),
		"WithFairShare with a function is for NewKeyed":             errOf(bulkhead.New(1, 1, total, bulkhead.WithFairShare(negative))),
		"WithFairShare needs WithTotal":                             with(bulkhead.WithFairShare(nil)),
		"WithTotalMaxWait needs WithTotal":                          with(bulkhead.WithTotalMaxWait(1)),
		"WithTotalQueueCapacity needs WithTotal":                    with(bulkhead.WithTotalQueueCapacity(0)),
		"WithTotalMaxWait must be positive, got 0s":                 with(total, bulkhead.WithTotalMaxWait(0)),
		"WithTotalQueueCapacity must be at least 0, got -1":         with(total, bulkhead.WithTotalQueueCapacity(-1)),
		"WithLongHold needs a function":                             with(bulkhead.WithLongHold(1, nil)),
		"capacity must be at least 0, got -1":                       keyed(t, 1).Resize(-1),
		"total must be at least 0, got -1":                          keyed(t, 1, total).ResizeTotal(-1),
		"ResizeTotal needs WithTotal":                               keyed(t, 1).ResizeTotal(1),
		"a capacity from WithCapacityOf must be at least 0, got -3": keyed(t, 1, bulkhead.WithCapacityOf(negative)).Do(t.Context(), "secret", nothing),
		"a share from WithFairShare must be at least 0, got -3":     keyed(t, 1, total, bulkhead.WithFairShare(negative)).Do(t.Context(), "secret", nothing),
	} {
		wantErr(t, err, permitgate.ErrInvalidConfig)
		if !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %q, want it to say %q, and no key", err, want)
		}
	}
}

func TestAFunctionThatFailsForOneKeyChangesNothingForAny(t *testing.T) {
	capacityOf := func(string) int64 { return 2 }
	b := keyed(t, 1, bulkhead.WithCapacityOf(func(key string) int64 { return capacityOf(key) }))
	var permits []*bulkhead.Permit
	for _, key := range letters {
		permits = append(permits, hold(t, b, key, 1))
	}
	for _, bad := range letters {
		capacityOf = func(key string) int64 { return map[bool]int64{true: -1, false: 7}[key == bad] }
		wantErr(t, b.Refresh(), permitgate.ErrInvalidConfig)
		capacityOf = func(key string) int64 { return 7 / int64(strings.Compare(key, bad)&1) }
		wantPanic(t, func() { _ = b.Refresh() })
	}
	capacityOf = func(string) int64 { panic("no plans") }
	wantPanic(t, func() { _ = b.Do(t.Context(), "new", nothing) })
	for i, key := range letters {
		wantCapacity(t, b, key, 2)
		wantErr(t, b.Do(t.Context(), key, nothing), nil) // a key in use is not asked about
		permits[i].Release()
	}
	wantIdle(t, b)
}

func TestTheFunctionsMayCallTheBulkhead(t *testing.T) {
	var b *bulkhead.Bulkhead
	ask := func(string) int64 {
		wantErr(t, b.Resize(1), nil)
		return b.Snapshot().Active + int64(len(b.Partitions())) + 1
	}
	b = keyed(t, 1, bulkhead.WithTotal(9), bulkhead.WithCapacityOf(ask), bulkhead.WithFairShare(ask))
	hold(t, b, "a", 1)
	wantErr(t, b.Refresh(), nil)
	wantCapacity(t, b, "a", 3)
}

// stalledAnswers gives the capacity of the moment, but only returns it once the
// trap lets it.
func stalledAnswers(t *testing.T) (b *bulkhead.Bulkhead, capacity *atomic.Int64, slow *trap) {
	capacity, slow = new(atomic.Int64), newTrap()
	capacity.Store(5)
	return keyed(t, 1, bulkhead.WithCapacityOf(func(string) int64 {
		defer func() { _ = slow.Err() }()
		return capacity.Load()
	})), capacity, slow
}

func TestAnAnswerFromBeforeARefreshNeverOutlastsIt(t *testing.T) {
	for name, ask := range map[string]func(*testing.T, *bulkhead.Bulkhead, *trap) *caller{
		"of a key that comes into use": func(_ *testing.T, b *bulkhead.Bulkhead, slow *trap) *caller {
			slow.inErr.Store(true)
			return start(b, "a", 1)
		},
		"of an earlier refresh": func(t *testing.T, b *bulkhead.Bulkhead, slow *trap) *caller {
			hold(t, b, "a", 1)
			slow.inErr.Store(true)
			return cancellable(func(_ context.Context, c *caller) { c.err = b.Refresh() })
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b, capacity, slow := stalledAnswers(t)
				stale := ask(t, b, slow).waits(t)
				capacity.Store(2)
				wantErr(t, b.Refresh(), nil)
				close(slow.resume)
				stale.returns(t, nil)
				wantCapacity(t, b, "a", 2)
			})
		})
	}
}

func TestANewKeyThatRefreshesKeepOvertakingIsAskedAboutOnlyTwice(t *testing.T) {
	for want, secondAnswer := range map[error]int64{nil: 5, permitgate.ErrInvalidConfig: -1} {
		synctest.Test(t, func(t *testing.T) {
			var refreshing atomic.Bool
			answers := []int64{5, secondAnswer} // a third question would panic
			b := keyed(t, 1, bulkhead.WithCapacityOf(func(string) (capacity int64) {
				if refreshing.Load() {
					return 2
				}
				capacity, answers = answers[0], answers[1:]
				time.Sleep(time.Second)
				return capacity
			}))
			slow := start(b, "a", 1)
			for range 2 {
				refreshing.Store(true)
				wantErr(t, b.Refresh(), nil)
				refreshing.Store(false)
				time.Sleep(time.Second)
				synctest.Wait()
			}
			if slow.returns(t, want); want == nil {
				wantCapacity(t, b, "a", 2)
				slow.permit.Release()
			}
			wantErr(t, b.Refresh(), nil) // nothing is left for it to ask about
			wantIdle(t, b)
		})
	}
}
