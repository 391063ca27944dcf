package promgate

import (
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

// Most calls are admitted with no wait. Recording one in a histogram takes several writes that
// all processors share, so such calls are only counted, and join their series at the scrape.

// collectOutcomes stands in for the Collect methods of the two vectors that have an outcome label.
func (c *Collector) collectOutcomes(metrics chan<- prometheus.Metric) {
	for _, value := range c.classes.Range {
		series := value.(*classSeries)
		atOnce := series.atOnce.Load()
		if atOnce > 0 {
			series.admitted.wait() // which makes the histogram
		}
		for _, outcome := range series.byOutcome {
			var more uint64
			if outcome == series.admitted {
				more = atOnce
			}
			metrics <- withZeroWaits{outcome.acquires, more}
			if outcome.hasWaits.Load() {
				metrics <- withZeroWaits{outcome.wait(), more}
			}
		}
	}
}

// withZeroWaits adds that many calls to a counter, or that many zeros to a histogram.
type withZeroWaits struct {
	prometheus.Metric
	calls uint64
}

func (m withZeroWaits) Write(out *dto.Metric) error {
	err := m.Metric.Write(out)
	if counter := out.GetCounter(); counter != nil {
		counter.Value = new(counter.GetValue() + float64(m.calls))
	}
	if histogram := out.GetHistogram(); histogram != nil {
		histogram.SampleCount = new(histogram.GetSampleCount() + m.calls)
		for _, bucket := range histogram.GetBucket() {
			bucket.CumulativeCount = new(bucket.GetCumulativeCount() + m.calls)
		}
	}
	return err
}
