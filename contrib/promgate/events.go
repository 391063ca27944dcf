package promgate

import (
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/telemetry"
)

// Observer returns what records outcomes, waits and holds. Pass it to the
// limiter's WithObserver option, or to [telemetry.Observe] if it has none.
func (c *Collector) Observer() permitgate.Observer {
	return permitgate.Observer{
		OnAdmit:   func(e permitgate.AdmitEvent) { c.seriesOf(e.Priority, e.Key).ended(e.Wait, nil) },
		OnRefuse:  c.refused,
		OnRelease: func(e permitgate.ReleaseEvent) { c.seriesOf(e.Priority, e.Key).hold.Observe(e.Hold.Seconds()) },
	}
}

// refused keeps a dry run's refusals out of the series that alerts read.
func (c *Collector) refused(e permitgate.RefuseEvent) {
	c.refusals.add(e)
	if !e.DryRun {
		c.seriesOf(e.Priority, e.Key).ended(e.Wait, e.Err)
	}
}

// A class is the calls that share their labels.
type class struct {
	priority permitgate.Priority
	label    string
}

// classSeries are looked up once, so that an event takes no vector's lock.
type classSeries struct {
	byOutcome map[string]outcomeSeries
	hold      prometheus.Observer
}

type outcomeSeries struct {
	acquires prometheus.Counter
	wait     func() prometheus.Observer // made when needed: it is 19 series, and most outcomes never occur
}

func (s *classSeries) ended(wait time.Duration, err error) {
	outcome := s.byOutcome[permitgate.OutcomeOf(err)]
	outcome.acquires.Inc()
	outcome.wait().Observe(wait.Seconds())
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
	series := &classSeries{byOutcome: map[string]outcomeSeries{}, hold: c.hold.WithLabelValues(priority, of.label)}
	for _, outcome := range telemetry.Outcomes() {
		series.byOutcome[outcome] = outcomeSeries{
			acquires: c.acquires.WithLabelValues(priority, of.label, outcome),
			wait:     sync.OnceValue(func() prometheus.Observer { return c.wait.WithLabelValues(priority, of.label, outcome) }),
		}
	}
	return series
}
