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

// drawChart plots the gate's ratio to each peer, one row per workload, for
// the side that it compares first. The scale is logarithmic so that a loss looks
// as large as the same gain.
func drawChart(results []result, path string) error {
	results = slices.DeleteFunc(slices.Clone(results), func(r result) bool {
		return r.samples[workload.XSync] == nil || len(r.Comparisons) == 0
	})
	if len(results) == 0 {
		return fmt.Errorf("nothing to draw in %s: no workload that ran has a peer", path)
	}
	slices.Reverse(results)

	p := plot.New()
	p.Title.Text = "Throughput of the gate over each peer's (median and quartiles)"
	p.X.Label.Text = "right of the line, the gate is faster"
	p.X.Scale = plot.LogScale{}
	var ticks plot.ConstantTicks
	for ratio := 0.125; ratio <= 16; ratio *= 2 {
		ticks = append(ticks, plot.Tick{Value: ratio, Label: fmt.Sprintf("%gx", ratio)})
	}
	p.X.Tick.Marker = ticks
	var names []string
	for _, r := range results {
		names = append(names, r.Name)
	}
	p.NominalY(names...)

	parity, err := plotter.NewLine(plotter.XYs{{X: 1, Y: -0.5}, {X: 1, Y: float64(len(results)) - 0.5}})
	if err != nil {
		return err
	}
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = color.Gray{0xe0}, color.Gray{0xe0}
	p.Add(grid, parity)

	for i, peer := range chartedPeers {
		points := ratiosTo(peer.side, results, 0.2*float64(1-i))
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
	return p.Save(7.5*vg.Inch, vg.Length(1+0.3*float64(len(results)))*vg.Inch, path)
}

func ratiosTo(peer string, results []result, offset float64) (points pointsWithSpread) {
	for row, r := range results {
		if r.samples[peer] == nil {
			continue
		}
		ratio := r.ratio(workload.Comparison{Ours: r.Comparisons[0].Ours, Peer: peer})
		points.XYs = append(points.XYs, plotter.XY{X: ratio.median, Y: float64(row) + offset})
		points.XErrors = append(points.XErrors, struct{ Low, High float64 }{ratio.median - ratio.low, ratio.high - ratio.median})
	}
	return points
}
