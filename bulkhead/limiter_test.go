package bulkhead_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
)

func enter(l permitgate.Limiter, key string, priority permitgate.Priority) *caller {
	return cancellable(func(ctx context.Context, c *caller) {
		_, c.permit, c.err = permitgate.Acquire(ctx, l, permitgate.Request{Key: key, Priority: priority})
	})
}

func (c *caller) blames(t tester, key bool) {
	t.Helper()
	if errors.Is(c.err, permitgate.ErrKeyLimit) != key {
		t.Fatalf("got %v; want a match of ErrKeyLimit to be %v", c.err, key)
	}
}

func TestOnlyAKeysOwnLimitMatchesErrKeyLimit(t *testing.T) {
	inBubbles(t, bothTables, func(t *testing.T, build maker) {
		for queue, want := range []error{permitgate.ErrQueueFull, permitgate.ErrWaitTimeout} {
			b := build(t, 1, bulkhead.WithTotal(2), bulkhead.WithQueueCapacity(queue), bulkhead.WithMaxWait(time.Second))
			hold(t, b, "a", 1)
			withRoom := enter(b, "a", 0)
			time.Sleep(time.Second)
			withRoom.returns(t, want).blames(t, true)

			hold(t, b, "b", 1)
			own, other := enter(b, "a", 0), enter(b, "c", 0)
			time.Sleep(time.Second)
			own.returns(t, want).blames(t, true)
			other.returns(t, want).blames(t, false)

			if err := b.Do(t.Context(), "a", nothing); err != own.err {
				t.Errorf("Do returned %v, and Enter %v", err, own.err)
			}
		}
	})
}

func TestMistakesAndControlsDoNotMatchErrKeyLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := keyed(t, 1, bulkhead.WithMaxKeys(1))
		hold(t, b, "a", 1)
		enter(b, "b", 0).returns(t, bulkhead.ErrTooManyKeys).blames(t, false)
		waiter := enter(b, "a", 0)
		wantErr(t, b.Reset(bulkhead.WithReason(permitgate.ErrQueueFull)), nil)
		waiter.returns(t, permitgate.ErrReset).blames(t, false)
		for weight, want := range map[int64]error{-1: permitgate.ErrInvalidWeight, 2: permitgate.ErrTooHeavy} {
			r := permitgate.Request{Key: "a", Weight: weight}
			_, err := b.Enter(t.Context(), r)
			for _, err := range []error{err, b.Screen(r)} {
				if wantErr(t, err, want); errors.Is(err, permitgate.ErrOverloaded) {
					t.Errorf("%v passes for overload", err)
				}
			}
		}
	})
}

func TestATenantIsRefusedAtOnceWhileOthersWaitALittleForTheTotal(t *testing.T) {
	inBubbles(t, bothTables, func(t *testing.T, build maker) {
		b := build(t, 1, bulkhead.WithTotal(1), bulkhead.WithQueueCapacity(0), bulkhead.WithTotalMaxWait(time.Second))
		holder := hold(t, b, "a", 1)
		enter(b, "a", 0).returns(t, permitgate.ErrQueueFull).blames(t, true)
		first, second := enter(b, "b", 0), enter(b, "c", 0)
		holder.Release()
		first.returns(t, nil)
		time.Sleep(time.Second - 1)
		second.waits(t)
		time.Sleep(time.Nanosecond)
		second.returns(t, permitgate.ErrWaitTimeout).blames(t, false)
	})
}

func TestPrioritiesCountInBothStages(t *testing.T) {
	inBubbles(t, bothTables, func(t *testing.T, build maker) {
		b := build(t, 1, bulkhead.WithTotal(1), bulkhead.WithQueueCapacity(2))
		holder := hold(t, b, "a", 1)
		other, kept, putOut := enter(b, "b", 1), enter(b, "a", -1), enter(b, "a", -1)
		urgent := enter(b, "a", 2)
		putOut.returns(t, permitgate.ErrQueueFull).blames(t, true)
		holder.Release() // the urgent call has to pass both stages to get these units
		for _, next := range []*caller{urgent, other, kept} {
			next.returns(t, nil).permit.Release()
		}
		wantIdle(t, b)
	})
}

func TestScreenRefusesAsEnterWouldAndTakesNothing(t *testing.T) {
	inBubbles(t, bothTables, func(t *testing.T, build maker) {
		var seen recorder
		b := build(t, 1, bulkhead.WithTotal(1), bulkhead.WithQueueCapacity(1), bulkhead.WithTotalQueueCapacity(1), seen.option())
		wantErr(t, b.Screen(permitgate.Request{Key: "a"}), nil)
		wantIdle(t, b)
		hold(t, b, "a", 1)
		enter(b, "a", 0).waits(t)
		enter(b, "b", 0).waits(t)
		seen.events = nil

		atKey, atTotal := b.Screen(permitgate.Request{Key: "a"}), b.Screen(permitgate.Request{Key: "c"})
		if wantErr(t, atKey, permitgate.ErrKeyLimit); atTotal != permitgate.ErrQueueFull {
			t.Errorf("got %v at the total", atTotal)
		}
		wantErr(t, b.Screen(permitgate.Request{Key: "a", Priority: 1}), nil)
		wantErr(t, b.Screen(permitgate.Request{Key: "c", Priority: 1}), nil)
		want := []any{permitgate.RefuseEvent{Weight: 1, Key: "a", Err: atKey}, permitgate.RefuseEvent{Weight: 1, Key: "c", Err: atTotal}}
		if !slices.Equal(seen.events, want) {
			t.Errorf("got the events %v, want %v", seen.events, want)
		}
		wantLoad(t, b, 1, 2)
		b.Close()
		wantErr(t, b.Screen(permitgate.Request{Key: "d"}), permitgate.ErrClosed)
	})
}

func TestLevelsGiveTheMostThatCanWait(t *testing.T) {
	total := bulkhead.WithTotal(5)
	for want, b := range map[int]*bulkhead.Bulkhead{
		0:                    lettered(t, 2, total, bulkhead.WithQueueCapacity(0)),
		4 * 3:                lettered(t, 2, bulkhead.WithQueueCapacity(3)),
		4 * (3 + 2):          lettered(t, 2, total, bulkhead.WithQueueCapacity(3)),
		7:                    keyed(t, 2, total, bulkhead.WithQueueCapacity(0), bulkhead.WithTotalQueueCapacity(7)),
		permitgate.Unbounded: keyed(t, 2, total, bulkhead.WithQueueCapacity(permitgate.Unbounded)),
	} {
		hold(t, b, "a", 2)
		s := b.Snapshot()
		if got := b.Levels(); got != (permitgate.Levels{Capacity: s.Capacity, Active: 2, QueueCapacity: want, Partitions: s.Partitions}) {
			t.Errorf("got %+v, want a queue capacity of %d beside %+v", got, want, s)
		}
	}
}

func TestEventsOfTheLimiterCarryTheKeyAndThePriority(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var seen recorder
		b := keyed(t, 1, seen.option())
		wantErr(t, permitgate.Run(t.Context(), b, permitgate.Request{Key: "a", Priority: 3}, func(context.Context) error {
			time.Sleep(time.Second)
			return nil
		}), nil)
		want := []any{permitgate.AdmitEvent{Weight: 1, Key: "a", Priority: 3}, permitgate.ReleaseEvent{Weight: 1, Hold: time.Second, Key: "a", Priority: 3}}
		if !slices.Equal(seen.events, want) {
			t.Errorf("got the events %v, want %v", seen.events, want)
		}
	})
}

func TestHoldersNameTheirKeysWhicheverMethodTookThem(t *testing.T) {
	inBubbles(t, allKinds, func(t *testing.T, build maker) {
		long := make(chan permitgate.Holder, 2)
		b := build(t, 2, bulkhead.WithLongHold(time.Minute, func(h permitgate.Holder) { long <- h }))
		first := hold(t, b, "acme", 2)
		time.Sleep(time.Second)
		second := enter(b, "bolt", 0).returns(t, nil)
		holders := b.Holders()
		if len(holders) != 2 || holders[0].Key != "acme" || holders[0].Weight != 2 || holders[0].Age != time.Second || holders[1].Key != "bolt" {
			t.Fatalf("the holders are %v", holders)
		}
		if top, _, _ := strings.Cut(holders[0].Stack, "\n"); !strings.HasSuffix(top, "bulkhead_test.hold") {
			t.Errorf("the stack starts at %s", top)
		}
		second.permit.Release()
		time.Sleep(time.Hour)
		first.Release()
		if len(long) != 1 || (<-long).Key != "acme" || len(b.Holders()) != 0 {
			t.Errorf("want one long hold, by acme, and no holder left of %v", b.Holders())
		}
	})
}

func TestTrackingIsOffUnlessAskedFor(t *testing.T) {
	for want, b := range []*bulkhead.Bulkhead{keyed(t, 1), keyed(t, 1, bulkhead.WithTracking())} {
		if hold(t, b, "a", 1); len(b.Holders()) != want {
			t.Errorf("got the holders %v, want %d", b.Holders(), want)
		}
	}
}

// A gate's own tests say what shedding does, so each stage is held to a gate.
func TestEachStageShedsAsAGateDoes(t *testing.T) {
	for name, stage := range map[string]struct {
		capacity int64
		opts     []bulkhead.Option
	}{
		"partition": {2, nil},
		"total":     {1000, []bulkhead.Option{bulkhead.WithTotal(2)}},
		"fair":      {1000, []bulkhead.Option{bulkhead.WithTotal(2), bulkhead.WithFairShare(nil)}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := keyed(t, stage.capacity, append(stage.opts, bulkhead.WithShedding(), bulkhead.WithQueueCapacity(permitgate.Unbounded))...)
				g, err := permitgate.New(2, permitgate.WithShedding())
				wantErr(t, err, nil)
				defer b.Close()
				defer g.Close()
				ours, theirs := overload(t, b), overload(t, g)
				for i, c := range ours {
					if c.done.Load() != theirs[i].done.Load() || !errors.Is(c.err, theirs[i].err) {
						t.Fatalf("call %d is %q, but at a gate it is %q", i, c.outcome(), theirs[i].outcome())
					}
					c.blames(t, c.err != nil && name == "partition")
				}
				if !slices.ContainsFunc(ours, func(c *caller) bool { return errors.Is(c.err, permitgate.ErrShed) }) {
					t.Error("nobody was shed")
				}
			})
		})
	}
}

// overload makes two calls for each release.
func overload(t *testing.T, l permitgate.Limiter) (calls []*caller) {
	var unreleased []*caller
	for i := range 150 {
		calls = append(calls, enter(l, "a", 0), enter(l, "a", permitgate.Priority(i%5/4)))
		unreleased = append(unreleased, calls[len(calls)-2:]...)
		holder := slices.IndexFunc(unreleased, func(c *caller) bool { return c.done.Load() && c.err == nil })
		unreleased[holder].returns(t, nil).permit.Release()
		unreleased = slices.Delete(unreleased, holder, holder+1)
		synctest.Wait()
	}
	return calls
}

type deadlinePassed struct{ context.Context }

func (deadlinePassed) Deadline() (time.Time, bool) { return time.Now().Add(-time.Hour), true }

func TestTheMaxWaitEndsAWaitUnderAContextThatOutlivesItsDeadline(t *testing.T) {
	inBubbles(t, bothTables, func(t *testing.T, build maker) {
		b := build(t, 1, bulkhead.WithTotal(1), bulkhead.WithMaxWait(10*time.Millisecond))
		hold(t, b, "a", 1)
		for _, key := range []string{"a", "b"} {
			wantErr(t, b.Do(deadlinePassed{t.Context()}, key, nothing), permitgate.ErrWaitTimeout)
		}
	})
}
