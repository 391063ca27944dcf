package bulkhead_test

import (
	"context"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/permitgate/permitgate/bulkhead"
)

// BenchmarkDistinctKeys gives each goroutine keys of its own. Compare -cpu 1 with
// more: calls that serialised would get no cheaper.
func BenchmarkDistinctKeys(b *testing.B) {
	fixed := func(t tester, capacity int64, opts ...bulkhead.Option) *bulkhead.Bulkhead {
		limit, err := bulkhead.New(1024, capacity, opts...)
		wantErr(t, err, nil)
		return limit
	}
	for _, kind := range []struct {
		name  string
		build maker
		keys  int // per goroutine
	}{
		{"fixed", fixed, 1},
		{"fixed with total", roomyTotal(fixed), 1},
		{"keyed", keyed, 1},
		{"keyed with total", roomyTotal(keyed), 1},
		{"keyed with churn", keyed, 4096},
	} {
		b.Run(kind.name, func(b *testing.B) {
			limit := kind.build(b, 100)
			var serial atomic.Int64
			b.ReportAllocs()
			b.RunParallel(func(pb *testing.PB) {
				keys := make([]string, kind.keys)
				for i := range keys {
					keys[i] = "tenant-" + strconv.FormatInt(serial.Add(1), 10)
				}
				for i := 0; pb.Next(); i++ {
					if err := limit.Do(context.Background(), keys[i%len(keys)], nothing); err != nil {
						b.Error(err)
					}
				}
			})
		})
	}
}
