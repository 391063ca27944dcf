package debuggate

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// A chart is lines in a square of 100 by 100, which the page stretches to fit.
type chart struct {
	Title string
	Top   int64  // the value at the upper edge
	Span  string // the time from the left edge to the right
	Lines []line
}

type line struct {
	Label, Class string
	Points       string // as SVG writes them
}

type figure struct {
	label, class string
	read         func(sample) int64
}

var (
	limitFigure       = figure{"limit", "limit", func(s sample) int64 { return s.Limit }}
	inUseFigure       = figure{"in use", "good", func(s sample) int64 { return s.InUse }}
	waitingFigure     = figure{"waiting", "wait", func(s sample) int64 { return int64(s.Waiting) }}
	admittedFigure    = figure{"admitted", "good", func(s sample) int64 { return s.Admitted }}
	refusedFigure     = figure{"refused", "bad", func(s sample) int64 { return s.Refused }}
	wouldRefuseFigure = figure{"would be refused", "dry", func(s sample) int64 { return s.WouldRefuse }}
)

// Charts leaves out the levels or the calls of a limiter that does not report them.
func (r limiterReport) Charts() (charts []chart) {
	if len(r.History) == 0 {
		return nil
	}
	if r.Levels != nil {
		// A limit far above the use, as a bulkhead's is, would flatten the use to nothing.
		top := highest(r.History, inUseFigure)
		if limit := highest(r.History, limitFigure); limit/20 <= max(top, 5) {
			top = max(top, limit)
		}
		charts = append(charts,
			draw("Units", r.History, top, limitFigure, inUseFigure),
			draw("Queue", r.History, highest(r.History, waitingFigure), waitingFigure))
	}
	if r.Calls != nil {
		figures := []figure{admittedFigure, refusedFigure}
		if r.DryRun || highest(r.History, wouldRefuseFigure) > 0 {
			figures = append(figures, wouldRefuseFigure)
		}
		charts = append(charts, draw("Calls a second", r.History, highest(r.History, figures...), figures...))
	}
	return charts
}

func highest(history []sample, figures ...figure) (most int64) {
	for _, s := range history {
		for _, f := range figures {
			most = max(most, f.read(s))
		}
	}
	return most
}

// draw makes a chart that spans whole minutes, so that its scale seldom changes. A
// value above the top is drawn just outside the square, and so is not seen.
func draw(title string, history []sample, most int64, figures ...figure) chart {
	last := history[len(history)-1].At
	minutes := max(1, math.Ceil(last.Sub(history[0].At).Minutes()-0.1))
	c := chart{Title: title, Top: roundUp(most), Span: fmt.Sprintf("%.0f min", minutes)}
	for _, f := range figures {
		var points strings.Builder
		for _, s := range slices.Backward(history) {
			x, y := 1-float64(last.Sub(s.At))/(minutes*float64(time.Minute)), 1-float64(f.read(s))/float64(c.Top)
			fmt.Fprintf(&points, "%.1f,%.1f ", 100*x, 100*max(y, -0.5))
		}
		c.Lines = append(c.Lines, line{f.label, f.class, points.String()})
	}
	return c
}

// roundUp returns the least number above n that has only zeros after its first digit.
func roundUp(n int64) int64 {
	unit := int64(1)
	for n/unit >= 10 {
		unit *= 10
	}
	return (min(n, noLimit)/unit + 1) * unit
}
