package overload

import (
	"context"
	"flag"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/adaptive"
	"github.com/permitgate/permitgate/bench/overload/sim"
	"github.com/permitgate/permitgate/bulkhead"
)

var (
	mixtures  = flag.Int("mixtures", 200, "random mixtures in a report")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first random mixture in a report")
)

// harm runs a mixture with the self-tuning limit and with none.
func harm(t *testing.T, m sim.Mixture, seed uint64) (o sim.Outcome, kept float64, class string) {
	o = m.Run(t, seed, Adaptive.New)
	kept, class = o.Kept(m.Run(t, seed, NoLimit.New))
	return o, kept, class
}

// trial finds one of the tuned mixtures, and ends it that long after the start.
func trial(t *testing.T, name string, length time.Duration) sim.Mixture {
	t.Helper()
	for _, trial := range sim.Mixed() {
		if trial.Name == name {
			trial.Length = length
			return trial.Mixture
		}
	}
	t.Fatalf("no mixture is called %q", name)
	return sim.Mixture{}
}

// Every call of these is answered with no limiter, so the tests need not run that too.
func TestAdaptiveDoesNoHarmWhereThereIsRoomForAll(t *testing.T) {
	for name, length := range map[string]time.Duration{
		"200 streams open one by one, no routes":                 30 * time.Second,
		"calls of 20 ms and 2 s, no routes":                      30 * time.Second,
		"from cold, 4 s calls that weigh about 1,000, no routes": 30 * time.Second,
		"calls go from 10 to 500 ms, no routes":                  28 * time.Second,
		"1,600 calls at once, no routes":                         time.Second,
		"200 looping clients, no routes":                         15 * time.Second,
	} {
		o := trial(t, name, length).Run(t, 1, Adaptive.New)
		atMost(t, name+": the share refused", float64(o.Refusals())/float64(len(o.Visits)), 0.005)
	}
}

func TestAdaptiveDoesNoHarmInRandomMixtures(t *testing.T) {
	for seed := range uint64(4) {
		m := sim.Random(seed + 1)
		m.Length = 40 * time.Second
		_, kept, class := harm(t, m, seed+1)
		atLeast(t, m.Name+": the share kept by "+class, kept, 0.95)
	}
}

func TestAdaptiveSparesAHealthyRouteAndProtectsAnOverloadedOne(t *testing.T) {
	o := trial(t, "a route of 2 s calls at 5x", 2*time.Minute).Run(t, 1, Adaptive.New)
	atLeast(t, "the quick route's share", o.Share(0), 0.999)
	atLeast(t, "the slow route's goodput", o.Goodput(), 0.7)
}

func TestAdaptiveSeesOverloadPastStreams(t *testing.T) {
	m := sim.BesideStreams(time.Hour, context.Canceled).Unrouted()
	m.Length = 35 * time.Second
	o := m.Run(t, 1, Adaptive.New)
	_, answered := o.Answers()
	atLeast(t, "the streams let in", float64(answered[1]), 75)
	atLeast(t, "goodput", o.Goodput(), 0.8)
}

func TestRoutesOnOneBackendShareALimitAndOthersDoNot(t *testing.T) {
	for _, name := range []string{"30 routes at 2x on one backend", "three routes overload one backend in turn", "two routes at 2x, on 8 and 40 workers"} {
		atLeast(t, name+": goodput", trial(t, name, 45*time.Second).Run(t, 1, Adaptive.New).Goodput(), 0.7)
	}
}

func TestAHealthyRouteThatWasGroupedByMistakeGetsOut(t *testing.T) {
	m := sim.Mistaken()
	m.Length, m.Warmup = 35*time.Second, 28*time.Second
	o := m.Run(t, 1, Adaptive.New)
	atLeast(t, "the healthy route's share", o.Share(1), 0.99)
	atLeast(t, "goodput", o.Goodput(), 0.7)
}

func TestGoodputIsBackSoonAfterAnOutage(t *testing.T) {
	m := sim.Outage().Unrouted()
	m.Length = sim.OutageEnds + 5*time.Second
	atMost(t, "seconds to recover", m.Run(t, 1, Adaptive.New).Recovery(sim.OutageEnds).Seconds(), 3)
}

func TestQuietTenantsLoseNothingAlsoBehindABulkhead(t *testing.T) {
	m := sim.Tenants(1)
	m.Length = 26 * time.Second
	o := m.Run(t, 1, func() permitgate.Limiter {
		return permitgate.Chain(must(bulkhead.NewKeyed(500)), must(adaptive.New()))
	})
	atLeast(t, "a quiet tenant's share", leastShare(o, 8), 0.98)
	atMost(t, "the noisy tenant's share", o.Share(8), 0.5)
}

// leastShare is that of the first so many classes.
func leastShare(o sim.Outcome, classes int) float64 {
	least := 1.0
	for class := range classes {
		least = min(least, o.Share(class))
	}
	return least
}

// A spread is a figure on several seeds.
type spread []float64

func (s spread) mean() (mean float64) {
	for _, x := range s {
		mean += x / float64(len(s))
	}
	return mean
}

func (s spread) String() string { return fmt.Sprintf("%.2f, %.2f", s.mean(), slices.Min(s)) }

func TestReportMixed(t *testing.T) {
	needReport(t)
	rows := inParallel(t, sim.Mixed(), func(m sim.Trial) string { return m.Name }, func(t *testing.T, m sim.Trial) []string {
		var kept, goodput spread
		for seed := range uint64(*seeds) {
			o, k, _ := harm(t, m.Mixture, seed+1)
			kept, goodput = append(kept, k), append(goodput, o.Goodput())
		}
		if !m.Protected {
			return []string{m.Name, kept.String(), ""}
		}
		return []string{m.Name, kept.String(), goodput.String()}
	})
	printHeader("Mixture", "Kept: mean, worst", "Goodput: mean, worst")
	for _, row := range rows {
		printRow(row...)
	}
}

func TestReportFairnessAndRecovery(t *testing.T) {
	needReport(t)
	printHeader("Mixture", "Share answered: mean, worst", "Goodput: mean, worst")
	for _, c := range []struct {
		sim.Mixture
		quiet int // the classes whose share is shown
	}{{sim.Tenants(3), 8}, {sim.CheapAndCostly(), 1}} {
		var shares, goodput spread
		for seed := range uint64(*seeds) {
			o := c.Run(t, seed+1, Adaptive.New)
			shares, goodput = append(shares, leastShare(o, c.quiet)), append(goodput, o.Goodput())
		}
		printRow(c.Name, shares.String(), goodput.String())
	}
	printHeader("Mixture", "Seconds to recover: mean, worst")
	for _, c := range []struct {
		sim.Mixture
		ends time.Duration
	}{{sim.Outage(), sim.OutageEnds}, {sim.Dip(), sim.DipEnds}} {
		var took spread
		for seed := range uint64(*seeds) {
			took = append(took, c.Run(t, seed+1, Adaptive.New).Recovery(c.ends).Seconds())
		}
		printRow(c.Name, fmt.Sprintf("%.2f, %.2f", took.mean(), slices.Max(took)))
	}
}

// The limit acts on evidence, which chance can fake, and some mixtures do lose answers.
// This names each of them, and fails only if they have become far more than docs/overload.md says.
func TestReportRandomMixtures(t *testing.T) {
	needReport(t)
	seeds := make([]uint64, *mixtures)
	for i := range seeds {
		seeds[i] = *firstSeed + uint64(i)
	}
	type result struct {
		kept, goodput float64 // NaN if nothing was overloaded
		harmed        string
	}
	results := inParallel(t, seeds, func(seed uint64) string { return fmt.Sprint(seed) }, func(t *testing.T, seed uint64) result {
		m := sim.Random(seed)
		o, kept, class := harm(t, m, seed)
		r := result{kept: kept, goodput: math.NaN()}
		if slices.ContainsFunc(m.Classes, func(c sim.Class) bool { return c.Site != nil && c.Site.Overloaded }) {
			r.goodput = o.Goodput()
		}
		if kept < 0.97 {
			r.harmed = fmt.Sprintf("%s: %s kept %.2f", m.Name, class, kept)
		}
		return r
	})
	var kept, goodput spread
	var harmed []string
	for _, r := range results {
		if kept = append(kept, r.kept); !math.IsNaN(r.goodput) {
			goodput = append(goodput, r.goodput)
		}
		if r.harmed != "" {
			harmed = append(harmed, r.harmed)
		}
	}
	printHeader("Mixtures", "With a class under 0.97", "Kept: mean, worst", "Goodput: mean, worst")
	printRow(fmt.Sprint(len(kept)), fmt.Sprint(len(harmed)), fmt.Sprintf("%.3f, %.2f", kept.mean(), slices.Min(kept)), goodput.String())
	fmt.Println(strings.Join(harmed, "\n"))
	atLeast(t, "the mean share kept", kept.mean(), 0.98)
	atMost(t, "the share of mixtures with harm", float64(len(harmed))/float64(len(kept)), 0.08)
}
