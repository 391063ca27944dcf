package overload

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/adaptive"
	"github.com/permitgate/permitgate/bench/overload/sim"
	"github.com/permitgate/permitgate/internal/setting"
)

// inStep makes replicas whose clocks are each wrong by up to that much.
func inStep(seed uint64, skew time.Duration) func() permitgate.Limiter {
	dice := rand.New(rand.NewPCG(seed, 0))
	return func() permitgate.Limiter {
		ahead := time.Duration((2*dice.Float64() - 1) * float64(skew))
		return must(adaptive.New(adaptive.WithSharedBackend(), setting.WrongClock[adaptive.Option](ahead)))
	}
}

func fleet(replicas, workers int, service time.Duration) sim.Fleet {
	return sim.Fleet{Replicas: replicas, Workers: workers, Service: service, For: max(800*service, 40*time.Second)}
}

func TestReplicasInStepShareABackendFairlyAndOthersOverloadIt(t *testing.T) {
	m := sim.Fleet{Replicas: 10, Workers: 50, Service: 200 * time.Millisecond, For: time.Minute}.Mixture()
	o := m.Run(t, 1, inStep(1, 0))
	atLeast(t, "goodput", o.Goodput(), 0.8)
	atLeast(t, "the worst replica's part of its share", o.Fairness(), 0.5)
	atMost(t, "goodput without the option", m.Run(t, 1, Adaptive.New).Goodput(), 0.75)
	atLeast(t, "goodput with wrong clocks", m.Run(t, 1, inStep(1, time.Hour)).Goodput(), 0.45)
}

type fleetTrial struct {
	sim.Mixture
	skew time.Duration
}

func fleetTrials() (trials []fleetTrial) {
	const ms = time.Millisecond
	add := func(f sim.Fleet, skew time.Duration) {
		m := f.Mixture()
		if skew > 0 {
			m.Name += fmt.Sprintf(", clocks wrong by up to %v", skew)
		}
		trials = append(trials, fleetTrial{m, skew})
	}
	for _, f := range []sim.Fleet{fleet(3, 100, 100*ms), fleet(10, 100, 100*ms), fleet(50, 200, 100*ms)} {
		skewed, late := f, f
		skewed.Skewed, late.OneLate = true, true
		add(f, 0)
		add(skewed, 0)
		add(late, 0)
	}
	for _, f := range []sim.Fleet{
		fleet(3, 20, 5*ms), fleet(10, 40, 5*ms), fleet(3, 100, time.Second), fleet(10, 100, time.Second), fleet(50, 200, time.Second),
		fleet(10, 100, 370*ms), fleet(50, 100, 100*ms), fleet(1, 50, 100*ms),
	} {
		add(f, 0)
	}
	for _, skew := range []time.Duration{100 * ms, 500 * ms, time.Hour} {
		add(fleet(3, 100, 100*ms), skew)
		add(fleet(10, 100, 100*ms), skew)
		add(fleet(50, 200, 100*ms), skew)
	}
	return trials
}

func TestReportFleets(t *testing.T) {
	needReport(t)
	rows := inParallel(t, fleetTrials(), func(f fleetTrial) string { return f.Name }, func(t *testing.T, f fleetTrial) []string {
		var alone, aloneFair, goodput, fair spread
		for seed := range uint64(*seeds) {
			o := f.Run(t, seed+1, inStep(seed, f.skew))
			goodput, fair = append(goodput, o.Goodput()), append(fair, o.Fairness())
			if f.skew == 0 && *withPeers {
				o = f.Run(t, seed+1, Adaptive.New)
				alone, aloneFair = append(alone, o.Goodput()), append(aloneFair, o.Fairness())
			}
		}
		if alone == nil {
			return []string{f.Name, "", goodput.String(), "", fair.String()}
		}
		return []string{f.Name, share(alone.mean()), goodput.String(), share(aloneFair.mean()), fair.String()}
	})
	printHeader("Fleet", "Goodput without", "With: mean, worst", "Fairness without", "With: mean, worst")
	for _, row := range rows {
		if row != nil { // or -run left it out
			printRow(row...)
		}
	}
}
