package overload

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bench/overload/sim"
)

// journey is twice the load that servers of 50 workers can bear. Each call takes 100 ms,
// and has a deadline of a second.
func journey(calls, servers int, parallel bool) sim.Journey {
	how := map[bool]string{false: "in turn", true: "at once"}[parallel]
	return sim.Journey{
		Name: fmt.Sprintf("%d calls %s, on %d", calls, how, servers), Calls: calls, Parallel: parallel, Servers: servers, Workers: 50,
		Service: sim.Service{Typical: 100 * time.Millisecond, Sigma: 0.5}, CallDeadline: time.Second, Load: 2, For: time.Minute,
	}
}

func meanGoodput(t *testing.T, j sim.Journey, c Contender, seeds int) (mean float64) {
	for seed := range seeds {
		mean += j.Run(t, uint64(seed+1), c.New) / float64(seeds)
	}
	return mean
}

func unmarked(j sim.Journey) sim.Journey {
	j.Unmarked = true
	return j
}

func brief(j sim.Journey) sim.Journey {
	j.Workers, j.For = 20, 30*time.Second
	return j
}

func withOneDeadline(j sim.Journey, d time.Duration) sim.Journey {
	j.Name, j.CallDeadline, j.RequestDeadline = fmt.Sprintf("%s, within %v in all", j.Name, d), 0, d
	return j
}

func TestRequestsUnderWayAreFinished(t *testing.T) {
	j := brief(journey(10, 2, false)) // on one server, a request's next call would take the place that its last one freed
	for _, c := range []Contender{Adaptive, Fixed(j.Workers)} {
		atLeast(t, "the goodput of "+c.Name, meanGoodput(t, j, c, 1), 0.8)
	}
}

// This fails if a queue that does not shed yet goes on serving the oldest request first.
func TestRequestsDoNotSpendTheirDeadlineOnTheirFirstWait(t *testing.T) {
	atLeast(t, "the goodput", meanGoodput(t, brief(withOneDeadline(journey(10, 1, false), 3*time.Second)), Adaptive, 1), 0.7)
}

// delayed marks each call as that of a request which took up to 20 ms to reach the limiter.
type delayed struct{ permitgate.Limiter }

func (d delayed) Enter(ctx context.Context, r permitgate.Request) (permitgate.Grant, error) {
	origin := permitgate.Origin{Began: time.Now().Add(-rand.N(20 * time.Millisecond))}
	return d.Limiter.Enter(context.WithValue(ctx, permitgate.OriginKey{}, &origin), r)
}

func TestReportRequestsOfOneCall(t *testing.T) {
	needReport(t)
	printHeader("Load", "Limiter", "Goodput", "with ages", "Median, p99", "with ages")
	for _, load := range []float64{2, 5} {
		s := sim.Steady("", 50, 100*time.Millisecond, load, 30*time.Second)
		for _, c := range []Contender{Adaptive, Fixed(s.Workers)} {
			plain := meanScore(t, s, c, *seeds)
			aged := meanScore(t, s, Contender{New: func() permitgate.Limiter { return delayed{c.New()} }}, *seeds)
			printRow(fmt.Sprint(load, "x"), c.Name, share(plain.Goodput), share(aged.Goodput), latencies(plain), latencies(aged))
		}
	}
}

func TestReportRequestsOfSeveralCalls(t *testing.T) {
	needReport(t)
	oneDeadline := withOneDeadline(journey(10, 1, false), 3*time.Second)
	hangsUp := oneDeadline
	hangsUp.Name, hangsUp.HangUp = hangsUp.Name+", and the client hangs up", true
	journeys := []sim.Journey{
		journey(3, 1, false), journey(10, 1, false), journey(10, 4, false), oneDeadline, hangsUp,
		journey(3, 1, true), journey(10, 1, true), journey(10, 4, true),
	}
	rows := inParallel(t, journeys, func(j sim.Journey) string { return j.Name }, func(t *testing.T, j sim.Journey) []string {
		row := []string{j.Name}
		for _, c := range []Contender{Adaptive, Fixed(j.Workers)} {
			row = append(row, share(meanGoodput(t, unmarked(j), c, *seeds)), share(meanGoodput(t, j, c, *seeds)))
		}
		return row
	})
	printHeader("Request, and servers", "adaptive", "with Begin", "Gate that sheds", "with Begin")
	for _, row := range rows {
		printRow(row...)
	}
}
