package bulkhead_test

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
)

// A tenant's callers each ask again as soon as they have released. What is not
// given is 1, or the default.
type tenant struct {
	callers                 int
	weight, share, capacity int64
	hold                    time.Duration // in milliseconds
	priority                permitgate.Priority
	want                    float64 // units held, on average
}

func TestTheTotalIsDividedMaxMinFairly(t *testing.T) {
	crowd := []tenant{{callers: 30, want: 0.5}}
	for range 47 {
		crowd = append(crowd, tenant{callers: 1, want: 0.5})
	}
	for name, tenants := range map[string][]tenant{
		"however many callers":       {{callers: 90, want: 12}, {callers: 20, want: 12}},
		"if the many hold longer":    {{callers: 90, hold: 10, want: 12}, {callers: 20, want: 12}},
		"if the few hold longer":     {{callers: 90, want: 12}, {callers: 20, hold: 10, want: 12}},
		"by share":                   {{callers: 90, share: 1, want: 6}, {callers: 20, share: 3, want: 18}},
		"if a key has few callers":   {{callers: 90, want: 11}, {callers: 20, want: 11}, {callers: 2, want: 2}},
		"if a key has a low limit":   {{callers: 90, hold: 10, want: 11}, {callers: 20, want: 11}, {callers: 9, capacity: 2, want: 2}},
		"in units and not in calls":  {{callers: 90, want: 12}, {callers: 20, weight: 4, want: 12}},
		"among three weights":        {{callers: 90, want: 8}, {callers: 9, weight: 4, want: 8}, {callers: 9, weight: 2, hold: 3, want: 8}},
		"after priority":             {{callers: 90, want: 2}, {callers: 20, want: 2}, {callers: 21, capacity: 20, priority: 1, want: 20}},
		"among more keys than units": crowd,
		"after one unit for each":    append(slices.Repeat([]tenant{{callers: 2, want: 1}}, 20), tenant{callers: 20, share: 20, want: 4}),
	} {
		t.Run(name+" out of step", func(t *testing.T) { wantShares(t, tenants, 0.5) })
		t.Run(name+" within a microsecond", func(t *testing.T) { wantShares(t, tenants, 0.0001) })

		// When holds end at the very same instant, the scheduler decides who is back in
		// the queue before the last release. Only a key with callers to spare is sure
		// to be there.
		if !slices.ContainsFunc(tenants, func(each tenant) bool { return float64(each.callers) <= each.want }) {
			doubled := slices.Clone(tenants)
			for i := range doubled {
				doubled[i].callers *= 2
			}
			t.Run(name+" in step", func(t *testing.T) { wantShares(t, doubled, 0) })
		}
	}
}

func wantShares(t *testing.T, tenants []tenant, jitter float64) {
	synctest.Test(t, func(t *testing.T) {
		for i, got := range meanHeld(t, tenants, jitter) {
			if want := tenants[i].want; math.Abs(got-want) > want/10 {
				t.Errorf("tenant %d holds %.2f on average, want %v within 10%%", i, got, want)
			}
		}
	})
}

// meanHeld runs the tenants against a total of 24. The first has filled it by
// the time the others come.
func meanHeld(t *testing.T, tenants []tenant, jitter float64) (means []float64) {
	const warmUp, span = 50 * time.Millisecond, 200 * time.Millisecond
	of := func(key string) tenant { i, _ := strconv.Atoi(key); return tenants[i] }
	b := keyed(t, 100, bulkhead.WithTotal(24), bulkhead.WithQueueCapacity(permitgate.Unbounded),
		bulkhead.WithCapacityOf(func(key string) int64 { return of(key).capacity }),
		bulkhead.WithFairShare(func(key string) int64 { return of(key).share }))
	from := time.Now().Add(warmUp)
	within := func() time.Duration { return min(max(time.Since(from), 0), span) }
	held := make([]atomic.Int64, len(tenants))
	var callers sync.WaitGroup
	for i, each := range tenants {
		r := permitgate.Request{Key: strconv.Itoa(i), Weight: cmp.Or(each.weight, 1), Priority: each.priority}
		work := func(context.Context) error {
			began := within()
			time.Sleep(time.Duration(float64(cmp.Or(each.hold, 1)*time.Millisecond) * (1 + jitter*(rand.Float64()-0.5))))
			held[i].Add(r.Weight * int64(within()-began))
			return nil
		}
		for range each.callers {
			callers.Go(func() {
				var err error
				for err == nil {
					err = permitgate.Run(t.Context(), b, r, work)
				}
				if !errors.Is(err, permitgate.ErrClosed) {
					t.Error(err)
				}
			})
		}
		synctest.Wait()
	}
	time.Sleep(warmUp + span)
	b.Close()
	callers.Wait()
	for i := range held {
		means = append(means, float64(held[i].Load())/float64(span))
	}
	return means
}

func TestOneKeyMayHaveTheWholeTotalUntilAnotherAsks(t *testing.T) {
	inBubbles(t, bothTables, func(t *testing.T, build maker) {
		b := build(t, 9, bulkhead.WithTotal(3), bulkhead.WithFairShare(nil))
		defer b.Close()
		first := hold(t, b, "a", 1)
		hold(t, b, "a", 2)
		older, newer := start(b, "a", 1), start(b, "b", 1)
		first.Release()
		newer.returns(t, nil).permit.Release()
		older.returns(t, nil)
	})
}

func TestUnitsThatAHeavyWaiterCannotUseGoToALightOne(t *testing.T) {
	inBubbles(t, bothTables, func(t *testing.T, build maker) {
		b := build(t, 9, bulkhead.WithTotal(4), bulkhead.WithFairShare(nil))
		defer b.Close()
		first := hold(t, b, "a", 1)
		hold(t, b, "a", 3)
		heavy, light := start(b, "b", 2), start(b, "a", 1)
		first.Release()
		light.returns(t, nil)
		heavy.waits(t)
	})
}
