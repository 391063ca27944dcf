package permitgate_test

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
)

func TestNewGateIsOpenIdleAndUnbounded(t *testing.T) {
	g := newGate(t, 3)
	wantEqual(t, "snapshot", g.Snapshot(), permitgate.Snapshot{Capacity: 3, Available: 3, QueueCapacity: math.MaxInt})
	wantEqual(t, "QueueCapacity", g.QueueCapacity(), permitgate.Unbounded)
}

func TestRule02WithheldUnitsCountAsActive(t *testing.T) {
	g := newGate(t, 5, permitgate.WithInitialTokens(2))
	wantCounts(t, g, counts{available: 2, active: 3, withheld: 3})
	wantRefusal(t, permitgate.ErrUnavailable)(g.TryAcquireN(3))

	hold(t, g, 1)
	wantCounts(t, g, counts{available: 1, active: 4, withheld: 3})

	must(t, g.Reset(permitgate.WithAvailable(0)))
	wantCounts(t, g, counts{active: 5, withheld: 4})
}

func TestGateWithNoInitialTokensStartsEmptyAndRefills(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 2, permitgate.WithInitialTokens(0))
		wantCounts(t, g, counts{active: 2, withheld: 2})
		w := enqueue(t, g, 1)
		g.Refill(1)
		w.succeeds(t).Release()
		wantCounts(t, g, counts{available: 1, active: 1, withheld: 1})
	})
}

func TestInitialTokensAreClampedToTheCapacity(t *testing.T) {
	for _, tokens := range []int64{3, 4, math.MaxInt64} {
		wantCounts(t, newGate(t, 3, permitgate.WithInitialTokens(tokens)), counts{available: 3})
	}
}

func TestRule03BadConfigurationIsRefusedByNameAndValue(t *testing.T) {
	fine := permitgate.WithQueueCapacity(1)
	for _, c := range []struct {
		name, value string
		capacity    int64
		option      permitgate.Option
	}{
		{"capacity", "0", 0, fine},
		{"capacity", "-7", -7, fine},
		{"capacity", "-9223372036854775808", math.MinInt64, fine},
		{"WithQueueCapacity", "-2", 1, permitgate.WithQueueCapacity(-2)},
		{"WithInitialTokens", "-3", 1, permitgate.WithInitialTokens(-3)},
		{"WithInitialTokens", "-9223372036854775808", 1, permitgate.WithInitialTokens(math.MinInt64)},
		{"WithMaxBypass", "-4", 1, permitgate.WithMaxBypass(-4)},
		{"WithMaxWait", "-5s", 1, permitgate.WithMaxWait(-5 * time.Second)},
		{"WithMaxWait", "0s", 1, permitgate.WithMaxWait(0)},
		{"option", "nil", 1, nil},
	} {
		t.Run(c.name+"="+c.value, func(t *testing.T) {
			g, err := permitgate.New(c.capacity, c.option, fine)
			wantError(t, err, permitgate.ErrInvalidConfig)
			wantMessage(t, err, c.name, c.value)
			wantEqual(t, "gate", g, nil)
		})
	}
}

func TestRule03AnyPositiveCapacityCanBeFilledExactly(t *testing.T) {
	for bits := 2; bits <= 63; bits++ {
		capacity := int64(math.MaxInt64 >> (63 - bits))
		synctest.Test(t, func(t *testing.T) {
			g := newGate(t, capacity)
			most, last := hold(t, g, capacity-1), hold(t, g, 1)
			wantRefusal(t, permitgate.ErrUnavailable)(g.TryAcquire())

			whole := enqueue(t, g, capacity)
			most.Release()
			whole.waits(t)
			wantCounts(t, g, counts{available: capacity - 1, active: 1, pending: 1})
			last.Release()
			whole.succeeds(t).Release()
			wantCounts(t, g, counts{available: capacity})
		})
	}
}

func TestLargestIntegersDoNotWrapAround(t *testing.T) {
	const most = math.MaxInt64
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, most, permitgate.WithQueueCapacity(math.MaxInt), permitgate.WithInitialTokens(most),
			permitgate.WithMaxBypass(math.MaxInt-1), permitgate.WithMaxWait(most))
		p := hold(t, g, most)
		wantRefusal(t, permitgate.ErrUnavailable)(g.TryAcquireN(most))

		queue := []*waiter{enqueue(t, g, most), enqueue(t, g, most), enqueue(t, g, most)}
		time.Sleep(time.Hour)
		for i, w := range queue {
			wantCounts(t, g, counts{active: most, pending: len(queue) - i})
			p.Release()
			p = w.succeeds(t)
		}

		must(t, g.Resize(1))
		wantCounts(t, g, counts{available: 1 - most, active: most})
		wantRefusal(t, permitgate.ErrUnavailable)(g.TryAcquire())
		must(t, g.Resize(most))
		wantEqual(t, "freed", g.Release(most), most)
		must(t, g.Reset(permitgate.WithAvailable(0)))
		wantEqual(t, "refilled", g.Refill(most), most)
		wantCounts(t, g, counts{available: most})
	})
}

func TestLastOfARepeatedOptionCounts(t *testing.T) {
	g := newGate(t, 4, permitgate.WithQueueCapacity(1), permitgate.WithInitialTokens(0),
		permitgate.WithQueueCapacity(7), permitgate.WithInitialTokens(3))
	wantEqual(t, "QueueCapacity", g.QueueCapacity(), 7)
	wantCounts(t, g, counts{available: 3, active: 1, withheld: 1})
}
