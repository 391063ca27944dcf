package bench

import (
	"testing"

	"github.com/permitgate/permitgate/bench/internal/workload"
)

// BenchmarkCompare names its results so that `benchstat -col /side` sets the
// sides of each workload next to each other.
func BenchmarkCompare(b *testing.B) {
	for _, w := range workload.All() {
		for _, side := range w.Sides {
			b.Run("workload="+w.Name+"/side="+side.Name, func(b *testing.B) {
				if !w.Fixed {
					report(b, side.Run(b.N))
					return
				}
				var sample workload.Sample
				for b.Loop() {
					sample = side.Run(w.Ops)
				}
				report(b, sample)
			})
		}
	}
}

// report replaces the benchmark's own timing, which includes the set-up.
func report(b *testing.B, sample workload.Sample) {
	b.ReportMetric(sample.NsPerOp, "ns/op")
	b.ReportMetric(sample.AllocsPerOp, "mallocs/op")
	for unit, value := range sample.Extra {
		b.ReportMetric(value, unit)
	}
}
