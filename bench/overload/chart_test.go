package overload

import (
	"cmp"
	"flag"
	"image/color"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bench/overload/sim"
)

var charts = flag.String("charts", "", "redraw the charts in this folder")

// Okabe and Ito's colours, which the colour-blind can tell apart.
var (
	black      = color.RGBA{0, 0, 0, 0xff}
	grey       = color.RGBA{0x88, 0x88, 0x88, 0xff}
	blue       = color.RGBA{0x00, 0x72, 0xb2, 0xff}
	peerColors = []color.RGBA{{0x00, 0x9e, 0x73, 0xff}, {0xe6, 0x9f, 0x00, 0xff}, {0xcc, 0x79, 0xa7, 0xff}, {0xd5, 0x5e, 0x00, 0xff}}
)

type curve struct {
	Contender
	color  color.RGBA
	width  vg.Length
	dashes []vg.Length
}

func TestChartOfGoodput(t *testing.T) {
	p := newChart(t, "Answers in time, with 100 workers and a 1 s deadline (simulated)", "offered load, as a multiple of the backend's peak", "% of the backend's peak")
	const workers = 100
	low, high := Fixed(workers/4), Fixed(workers*4)
	low.Name, high.Name = "fixed, 4x too low", "fixed, 4x too high"
	curves := []curve{{Adaptive, blue, 3, nil}}
	for i, peer := range Peers {
		curves = append(curves, curve{peer, peerColors[i], 1.2, nil})
	}
	curves = append(curves, curve{high, grey, 1.2, []vg.Length{6, 3}}, curve{low, grey, 1.2, []vg.Length{1.5, 2}}, curve{NoLimit, black, 1.2, nil})

	points := inParallel(t, curves, func(c curve) string { return c.Name }, func(t *testing.T, c curve) (points plotter.XYs) {
		for _, load := range []float64{0.25, 0.5, 0.75, 0.9, 1, 1.25, 2, 3} {
			s := sim.Steady("", workers, 100*time.Millisecond, load, time.Minute)
			points = append(points, plotter.XY{X: load, Y: 100 * min(load, 1) * meanScore(t, s, c.Contender, 1).Goodput})
		}
		return points
	})
	for i, c := range curves {
		addCurve(t, p, c, points[i])
	}
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = 0, 3.9, 0, 100
	p.X.Tick.Marker = plot.ConstantTicks{{Value: 0, Label: "0"}, {Value: 0.5}, {Value: 1, Label: "1x"}, {Value: 2, Label: "2x"}, {Value: 3, Label: "3x"}}
	saveChart(t, p, "goodput")
}

func TestChartOfTheLimit(t *testing.T) {
	p := newChart(t, "The limit under overload, as the backend changes (simulated)", "seconds", "calls at once")
	const length = 40 * time.Second
	s := sim.Steady("", 50, 100*time.Millisecond, 3, length)
	s.Phases = []sim.Phase{{For: length, Load: 3}, {For: length, Load: 3, Workers: 15}, {For: length, Load: 3, Workers: 80}}

	var workers, limits plotter.XYs
	for i, phase := range s.Phases {
		n := float64(cmp.Or(phase.Workers, s.Workers))
		workers = append(workers, plotter.XY{X: float64(i) * length.Seconds(), Y: n}, plotter.XY{X: float64(i+1) * length.Seconds(), Y: n})
	}
	s.Run(t, 1, func() permitgate.Limiter {
		limiter, start := Adaptive.New(), time.Now()
		go func() {
			for ; time.Since(start) < 3*length; time.Sleep(100 * time.Millisecond) {
				limit := limiter.(permitgate.Leveler).Levels().Capacity
				limits = append(limits, plotter.XY{X: time.Since(start).Seconds(), Y: float64(limit)})
			}
		}()
		return limiter
	})
	addCurve(t, p, curve{Contender{Name: "the limit"}, blue, 1.2, nil}, limits)
	addCurve(t, p, curve{Contender{Name: "the backend's workers"}, black, 1.2, []vg.Length{6, 3}}, workers)
	p.Y.Min, p.Legend.Left = 0, true
	p.Y.Max = 1.15 * slices.MaxFunc(limits, func(a, b plotter.XY) int { return cmp.Compare(a.Y, b.Y) }).Y
	saveChart(t, p, "adaptive")
}

func newChart(t *testing.T, title, x, y string) *plot.Plot {
	if *charts == "" {
		t.Skip("run with -charts")
	}
	p, grid := plot.New(), plotter.NewGrid()
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text, p.Legend.Top = title, x, y, true
	p.Legend.Padding = 3
	grid.Vertical.Color, grid.Horizontal.Color = nil, color.Gray{0xe8}
	p.Add(grid)
	return p
}

func addCurve(t *testing.T, p *plot.Plot, c curve, points plotter.XYs) {
	line, err := plotter.NewLine(points)
	if err != nil {
		t.Fatal(err)
	}
	line.Color, line.Width, line.Dashes = c.color, c.width, c.dashes
	p.Add(line)
	p.Legend.Add(c.Name, line)
}

func saveChart(t *testing.T, p *plot.Plot, name string) {
	if err := p.Save(7.5*vg.Inch, 3.8*vg.Inch, filepath.Join(*charts, name+".svg")); err != nil {
		t.Fatal(err)
	}
}
