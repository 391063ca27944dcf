package main

import (
	"fmt"
	"image/color"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/permitgate/permitgate/bench/internal/workload"
)

var chartedPeers = []struct {
	side, label string
	color       color.RGBA
}{
	{workload.XSync, "x/sync/semaphore", color.RGBA{0x00, 0x72, 0xb2, 0xff}},
	{workload.Channel, "buffered channel", color.RGBA{0xe6, 0x9f, 0x00, 0xff}},
	{workload.Failsafe, "failsafe-go bulkhead", color.RGBA{0x00, 0x9e, 0x73, 0xff}},
}

type pointsWithSpread struct {
	plotter.XYs
	plotter.XErrors
}

// A chartRow is one side of one workload, to be drawn against each peer that the workload has.
type chartRow struct{ label, workload, side string }

var chartRows = []chartRow{
	{"Middleware with adaptive, HTTP/1", "http1", workload.Adaptive},
	{"Middleware with adaptive, HTTP/2", "http2", workload.Adaptive},
	{"Middleware with adaptive and promgate", "http1-promgate", workload.Adaptive},
	{"Middleware with adaptive, every call timed", "http1", "adaptive-timed"},
	{"Middleware with a gate", "http1", workload.Gate},
	{"adaptive: Do", "adaptive-1", workload.Adaptive},
	{"adaptive: Do, every call timed", "adaptive-1", "adaptive-timed"},
	{"Bulkhead: an idle key", "bulkhead-idle-key", "10k-keys"},
	{"Chain of two gates", "chain-of-two", "gates"},
	{"Run on a wrapped gate", "run-1", "run-wrapped"},
	{"Gate: Do", "do-1", "inlined"},
	{"Gate: a permit", "one-caller", workload.Gate},
	{"Gate: a permit, two callers", "two-callers", workload.Gate},
	{"Gate: a refused try", "refused-try", workload.Gate},
	{"Hand-off, 2 callers on 1 unit", "hand-off-2-on-1", workload.Gate},
	{"Hand-off, 8 callers on 4 units", "hand-off-8-on-4", workload.Gate},
	{"Hand-off, 64 callers on 8 units", "hand-off-64-on-8", workload.Gate},
	{"Hand-off, 1,024 callers on 256 units", "hand-off-1024-on-256", workload.Gate},
	{"Hand-off with mixed weights", "mixed-bypass", workload.Gate},
	{"100,000 waiters cancelled", "mass-cancel", workload.Gate},
}

// A measuredRow is a row whose workload has run.
type measuredRow struct {
	chartRow
	result result
}

// drawChart plots the rows whose workloads have run, from the top down. The scale is
// logarithmic so that a loss looks as large as the same gain.
func drawChart(wanted []chartRow, results []result, path string) error {
	var rows []measuredRow
	for _, row := range slices.Backward(wanted) {
		if i := slices.IndexFunc(results, func(r result) bool { return r.Name == row.workload }); i >= 0 {
			rows = append(rows, measuredRow{row, results[i]})
		}
	}
	if len(rows) == 0 {
		return fmt.Errorf("nothing to draw in %s: the chart has none of the workloads that ran", path)
	}

	p := plot.New()
	p.Title.Text = "permitgate's throughput over each peer's (median and quartiles)"
	p.X.Label.Text = "right of the line, permitgate is faster"
	p.X.Scale = plot.LogScale{}
	var ticks plot.ConstantTicks
	for ratio := 0.0625; ratio <= 16; ratio *= 2 {
		ticks = append(ticks, plot.Tick{Value: ratio, Label: fmt.Sprintf("%gx", ratio)})
	}
	p.X.Tick.Marker = ticks
	var names []string
	for _, row := range rows {
		names = append(names, row.label)
	}
	p.NominalY(names...)

	parity, err := plotter.NewLine(plotter.XYs{{X: 1, Y: -0.5}, {X: 1, Y: float64(len(rows)) - 0.5}})
	if err != nil {
		return err
	}
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = color.Gray{0xe0}, color.Gray{0xe0}
	p.Add(grid, parity)

	for i, peer := range chartedPeers {
		points := ratiosTo(peer.side, rows, 0.2*float64(1-i))
		dots, err := plotter.NewScatter(points)
		if err != nil {
			return err
		}
		bars, err := plotter.NewXErrorBars(points)
		if err != nil {
			return err
		}
		dots.GlyphStyle = draw.GlyphStyle{Color: peer.color, Radius: 3, Shape: draw.CircleGlyph{}}
		bars.Color, bars.CapWidth = peer.color, 0
		p.Add(bars, dots)
		p.Legend.Add(peer.label, dots)
	}
	return p.Save(8.5*vg.Inch, vg.Length(1+0.3*float64(len(rows)))*vg.Inch, path)
}

func ratiosTo(peer string, rows []measuredRow, offset float64) (points pointsWithSpread) {
	for y, row := range rows {
		if row.result.samples[peer] == nil {
			continue
		}
		ratio := row.result.ratio(workload.Comparison{Ours: row.side, Peer: peer})
		points.XYs = append(points.XYs, plotter.XY{X: ratio.median, Y: float64(y) + offset})
		points.XErrors = append(points.XErrors, struct{ Low, High float64 }{ratio.median - ratio.low, ratio.high - ratio.median})
	}
	return points
}
