package promgate

import (
	"strconv"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/telemetry"
)

// refusals are the metrics that say who is refused most, and what a dry run would refuse.
type refusals struct {
	dryRun *prometheus.CounterVec
	// dryRunByOutcome starts every counter at 0 on its first call. That call waits for the
	// first sign of a dry run, since most limiters never have one.
	dryRunByOutcome func() map[string]prometheus.Counter

	named        int // how many keys and routes; 0 without WithMostRefused
	most         telemetry.MostRefused
	keys, routes *prometheus.Desc
}

func newRefusals(fixed prometheus.Labels, named int) *refusals {
	r := &refusals{
		dryRun: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "permitgate_dry_run_refusals_total", Help: "Calls that a dry run let through, by how they would have been refused.", ConstLabels: fixed,
		}, []string{outcomeLabel}),
		named: named,
		keys: prometheus.NewDesc("permitgate_most_refused_keys",
			"Refusals in the last minute, for the keys that had most.", []string{keyLabel, dryRunLabel}, fixed),
		routes: prometheus.NewDesc("permitgate_most_refused_routes",
			"Refusals in the last minute, for the routes that had most.", []string{routeLabel, dryRunLabel}, fixed),
	}
	r.dryRunByOutcome = sync.OnceValue(func() map[string]prometheus.Counter {
		counters := map[string]prometheus.Counter{}
		for _, outcome := range telemetry.Outcomes() {
			if outcome != permitgate.OutcomeOf(nil) {
				counters[outcome] = r.dryRun.WithLabelValues(outcome)
			}
		}
		return counters
	})
	return r
}

func (r *refusals) add(e permitgate.RefuseEvent) {
	if r.named > 0 {
		r.most.Add(e)
	}
	if e.DryRun && e.Err != nil {
		r.dryRunByOutcome()[permitgate.OutcomeOf(e.Err)].Inc()
	}
}

func (r *refusals) describe(descs chan<- *prometheus.Desc) {
	r.dryRun.Describe(descs)
	descs <- r.keys
	descs <- r.routes
}

func (r *refusals) collect(metrics chan<- prometheus.Metric) {
	r.dryRun.Collect(metrics)
	for desc, most := range map[*prometheus.Desc][]telemetry.Refused{r.keys: r.most.Keys(r.named), r.routes: r.most.Routes(r.named)} {
		for _, refused := range most {
			metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(refused.Count), refused.Name, strconv.FormatBool(refused.DryRun))
		}
	}
}
