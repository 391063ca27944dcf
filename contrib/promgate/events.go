package promgate

import (
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/telemetry"
)

// Observer returns what records outcomes, waits and holds. Pass it to the
// limiter's WithObserver option, or to [telemetry.Observe] if it has none.
func (c *Collector) Observer() permitgate.Observer {
	r := &recorder{Collector: c}
	return permitgate.Observer{OnAdmit: r.admitted, OnRefuse: r.refused, OnRelease: r.released}
}

// A recorder is one observer of a collector's.
type recorder struct {
	*Collector
	// unlabelled has the series of calls with no key label, by priority, once they have been
	// used. Most calls are such, and an array is far quicker than the collector's map.
	unlabelled [256]atomic.Pointer[classSeries]
}

func (r *recorder) admitted(e permitgate.AdmitEvent) {
	if series := r.find(e.Priority, e.Key); e.Wait == 0 {
		series.atOnce.Add(1)
	} else {
		series.admitted.record(e.Wait)
	}
}

func (r *recorder) released(e permitgate.ReleaseEvent) {
	r.find(e.Priority, e.Key).hold.Observe(e.Hold.Seconds())
}

// refused keeps a dry run's refusals out of the series that alerts read.
func (r *recorder) refused(e permitgate.RefuseEvent) {
	r.refusals.add(e)
	if !e.DryRun {
		r.find(e.Priority, e.Key).byOutcome[permitgate.OutcomeOf(e.Err)].record(e.Wait)
	}
}

func (r *recorder) find(priority permitgate.Priority, key string) *classSeries {
	if r.labelOf != nil && key != "" {
		return r.seriesOf(priority, key)
	}
	known := &r.unlabelled[uint8(priority)]
	series := known.Load()
	if series == nil {
		series = r.seriesOf(priority, "")
		known.Store(series)
	}
	return series
}

// A class is the calls that share their labels.
type class struct {
	priority permitgate.Priority
	label    string
}

// classSeries are looked up once, so that an event takes no vector's lock.
type classSeries struct {
	byOutcome map[string]*outcomeSeries
	admitted  *outcomeSeries // also in byOutcome
	hold      prometheus.Observer

	_      [64]byte      // Every call reads the fields above, so they keep a cache line to themselves.
	atOnce atomic.Uint64 // admissions with no wait, which admitted lacks (atonce.go)
}

type outcomeSeries struct {
	acquires prometheus.Counter
	wait     func() prometheus.Histogram // made when needed: it is 19 series, and most outcomes never occur
	hasWaits atomic.Bool                 // it has been made
}

func (s *outcomeSeries) record(wait time.Duration) {
	s.acquires.Inc()
	s.wait().Observe(wait.Seconds())
}

func (c *Collector) seriesOf(priority permitgate.Priority, key string) *classSeries {
	label := ""
	if c.labelOf != nil && key != "" {
		label = labelValue(c.labelOf(key))
	}
	series, ok := c.classes.Load(class{priority, label})
	if !ok {
		first := class{priority, strings.Clone(label)} // the label may be a piece of a large request
		series, _ = c.classes.LoadOrStore(first, c.start(first))
	}
	return series.(*classSeries)
}

// start gives each outcome of a class a counter at 0. Without it Prometheus has
// nothing to subtract from, and the first burst of refusals shows no rate.
func (c *Collector) start(of class) *classSeries {
	priority := strconv.Itoa(int(of.priority))
	series := &classSeries{byOutcome: map[string]*outcomeSeries{}, hold: c.hold.WithLabelValues(priority, of.label)}
	for _, outcome := range telemetry.Outcomes() {
		s := &outcomeSeries{acquires: c.acquires.WithLabelValues(priority, of.label, outcome)}
		s.wait = sync.OnceValue(func() prometheus.Histogram {
			s.hasWaits.Store(true)
			return c.wait.WithLabelValues(priority, of.label, outcome).(prometheus.Histogram)
		})
		series.byOutcome[outcome] = s
	}
	series.admitted = series.byOutcome[permitgate.OutcomeOf(nil)]
	return series
}
