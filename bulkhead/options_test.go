package bulkhead_test

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
)

func TestBadSettingsAreRefusedByName(t *testing.T) {
	errOf := func(b *bulkhead.Bulkhead, err error) error {
		if b != nil {
			t.Errorf("got a bulkhead as well as %v", err)
		}
		return err
	}
	with := func(opts ...bulkhead.Option) error { return errOf(bulkhead.NewKeyed(1, opts...)) }
	for want, err := range map[string]error{
		"partitions must be from 1 to 65536, got 0":     errOf(bulkhead.New(0, 1)),
		"partitions must be from 1 to 65536, got 65537": errOf(bulkhead.New(65537, 1)),
		"capacity must be at least 1, got 0":            errOf(bulkhead.New(1, 0)),
		"capacity must be at least 1, got -1":           errOf(bulkhead.NewKeyed(-1)),
		"WithMaxKeys is for NewKeyed":                   errOf(bulkhead.New(1, 1, bulkhead.WithMaxKeys(5))),
		"WithPartitioner needs a function":              errOf(bulkhead.New(1, 1, bulkhead.WithPartitioner(nil))),
		"WithPartitioner is for New":                    with(bulkhead.WithPartitioner(func(string) int { return 0 })),
		"WithTotal must be at least 1, got 0":           with(bulkhead.WithTotal(0)),
		"WithQueueCapacity must be at least 0, got -1":  with(bulkhead.WithQueueCapacity(-1)),
		"WithMaxBypass must be at least 0, got -2":      with(bulkhead.WithMaxBypass(-2)),
		"WithMaxWait must be positive, got 0s":          with(bulkhead.WithMaxWait(0)),
		"WithMaxKeys must be at least 1, got 0":         with(bulkhead.WithMaxKeys(0)),
		"option 2 of 2 is nil":                          with(bulkhead.WithTotal(1), nil),
	} {
		wantErr(t, err, permitgate.ErrInvalidConfig)
		if !strings.Contains(err.Error(), want) {
			t.Errorf("got %q, want it to say %q", err, want)
		}
	}
}

func TestTheLargestNumbersDoNotWrap(t *testing.T) {
	const most = math.MaxInt64
	for _, b := range []*bulkhead.Bulkhead{
		lettered(t, most, bulkhead.WithQueueCapacity(permitgate.Unbounded)),
		keyed(t, most, bulkhead.WithMaxKeys(math.MaxInt), bulkhead.WithMaxWait(most)),
	} {
		first, second := hold(t, b, "a", most), hold(t, b, "b", most)
		wantRefused(t, b, "a", 1, permitgate.ErrUnavailable)
		if s := b.Snapshot(); s.Capacity != most || s.Active != most {
			t.Errorf("got %+v, want the capacity and the active units to stop at the largest int64", s)
		}
		first.Release()
		second.Release()
		wantIdle(t, b)
	}
	b := keyed(t, most, bulkhead.WithTotal(most))
	hold(t, b, "a", most)
	wantRefused(t, b, "b", most, permitgate.ErrUnavailable)
}

func TestAPartitionerOutOfRangeFailsThatCallAlone(t *testing.T) {
	b := lettered(t, 1, bulkhead.WithTotal(1))
	outside, err := bulkhead.New(2, 1, bulkhead.WithPartitioner(func(key string) int { return len(key) - 1 }))
	wantErr(t, err, nil)
	wantRefused(t, outside, "", 1, permitgate.ErrInvalidConfig)

	err = b.Do(t.Context(), "e-secret", nothing)
	wantErr(t, err, permitgate.ErrInvalidConfig)
	if text := err.Error(); !strings.Contains(text, "0 to 3, got 4") || strings.Contains(text, "secret") {
		t.Errorf("got %q, want the range and the index but not the key", text)
	}
	_, err = b.Partition("e")
	wantErr(t, err, permitgate.ErrInvalidConfig)
	wantErr(t, b.Do(t.Context(), "d", nothing), nil)
	wantIdle(t, b)
}

func TestAPanickingPartitionerLeaksNothing(t *testing.T) {
	b := lettered(t, 1, bulkhead.WithTotal(1))
	wantPanic(t, func() { _ = b.Do(t.Context(), "", nothing) }) // it has no first letter
	wantIdle(t, b)
}

func wantPanic(t *testing.T, fn func()) {
	t.Helper()
	defer func() {
		if recover() == nil {
			t.Error("the panic did not reach the caller")
		}
	}()
	fn()
}

func TestTheHashIsEvenSteadyAndDiffersBetweenBulkheads(t *testing.T) {
	const partitions, keys = 8, 2000
	placeKeys := func(b *bulkhead.Bulkhead) (places []int) {
		for i := range keys {
			permit := hold(t, b, strconv.Itoa(i), 1)
			busy := slices.IndexFunc(b.Partitions(), func(p bulkhead.PartitionSnapshot) bool { return p.Active == 1 })
			places = append(places, busy)
			permit.Release()
		}
		return places
	}
	one, err := bulkhead.New(partitions, 1)
	wantErr(t, err, nil)
	other, err := bulkhead.New(partitions, 1)
	wantErr(t, err, nil)

	places := placeKeys(one)
	if !slices.Equal(places, placeKeys(one)) {
		t.Error("keys moved between partitions")
	}
	if slices.Equal(places, placeKeys(other)) {
		t.Error("two bulkheads placed every key alike, so a client could too")
	}
	var counts [partitions]int
	for _, place := range places {
		counts[place]++
	}
	if slices.Min(counts[:]) < keys/partitions/2 { // eight standard deviations
		t.Errorf("the keys are spread %v", counts)
	}
}
