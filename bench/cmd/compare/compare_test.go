package main

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/permitgate/permitgate/bench/internal/workload"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// scripted measures three rounds whose ratios are 4, 1 and 2.
func scripted() (r result, order []string) {
	side := func(name string, times ...float64) workload.Side {
		return workload.Side{Name: name, Run: func(int) workload.Sample {
			order = append(order, name)
			next := times[0]
			times = times[1:]
			return workload.Sample{NsPerOp: next}
		}}
	}
	r = measure(workload.Workload{
		Name:        "scripted",
		Sides:       []workload.Side{side("gate", 10, 30, 50), side("xsync", 40, 30, 100)},
		Comparisons: []workload.Comparison{{Ours: "gate", Peer: "xsync", Target: 2}, {Ours: "xsync", Peer: "gate", Target: 1}},
	}, 3, time.Hour, io.Discard)
	return r, order
}

func TestSidesTakeTurnsToGoFirst(t *testing.T) {
	_, order := scripted()
	if want := []string{"gate", "xsync", "xsync", "gate", "gate", "xsync"}; !slices.Equal(order, want) {
		t.Errorf("order = %v, want %v", order, want)
	}
}

func TestTheTableGivesRatiosWithTheirSpreadAndVerdict(t *testing.T) {
	r, _ := scripted()
	table := strings.Join(strings.Fields(ratioTable([]result{r})), " ")
	for _, row := range []string{"gate xsync 2.00 1.00-4.00 3 2.00 met", "xsync gate 0.50 0.25-1.00 3 1.00 MISSED"} {
		if !strings.Contains(table, row) {
			t.Errorf("the table lacks %q: %s", row, table)
		}
	}
}

func TestASlowWorkloadStopsAtItsBudgetButNotBeforeThreeRounds(t *testing.T) {
	slow := workload.Workload{Sides: []workload.Side{{Name: "slow", Run: func(int) workload.Sample {
		time.Sleep(time.Second)
		return workload.Sample{}
	}}}}
	for budget, want := range map[time.Duration]int{0: 3, 5 * time.Second: 5, time.Hour: 9} {
		synctest.Test(t, func(t *testing.T) {
			if got := len(measure(slow, 9, budget, io.Discard).samples["slow"]); got != want {
				t.Errorf("a budget of %v gave %d rounds, want %d", budget, got, want)
			}
		})
	}
}

func TestTheChartLabelsTheRowsThatRan(t *testing.T) {
	r, _ := scripted()
	path := filepath.Join(t.TempDir(), "chart.svg")
	if err := drawChart([]chartRow{{"A label", "scripted", "gate"}, {"Not run", "other", "gate"}}, []result{r}, path); err != nil {
		t.Fatal(err)
	}
	if svg, err := os.ReadFile(path); err != nil || !strings.Contains(string(svg), ">A label<") || strings.Contains(string(svg), "Not run") {
		t.Errorf("the chart has the wrong labels; read error: %v", err)
	}
}

func TestEveryRowOfTheChartHasItsWorkloadAndSide(t *testing.T) {
	var results []result
	for _, w := range workload.All() {
		for i := range w.Sides {
			w.Sides[i].Run = func(int) workload.Sample { return workload.Sample{NsPerOp: float64(1 + i)} }
		}
		results = append(results, measure(withEarlier(w, "", nil), 1, time.Hour, io.Discard))
	}
	for _, row := range chartRows {
		if !slices.ContainsFunc(results, func(r result) bool { return r.Name == row.workload && r.samples[row.side] != nil }) {
			t.Fatalf("nothing measures %+v", row)
		}
	}
	if err := drawChart(chartRows, results, filepath.Join(t.TempDir(), "chart.svg")); err != nil {
		t.Error(err)
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	for want, err := range map[string]error{
		"-rounds must be at least 1, got 0": run(settings{}),
		"missing closing )":                 run(settings{rounds: 1, only: "("}),
		`"nothing" matches no workload`:     run(settings{rounds: 1, only: "nothing"}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
