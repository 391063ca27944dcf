package overload

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/permitgate/permitgate/bench/overload/sim"
)

const dipSeconds = 10

type retriers = [sim.Hops]func() sim.Retrier

var (
	lastLimited = [sim.Hops]bool{2: true}
	allLimited  = [sim.Hops]bool{true, true, true}

	// The recipe is an HTTP client, and then two of gRPC.
	recipe     = relay("the recipe", retriers{budgeted, throttled, throttled}, true)
	httpRecipe = relay("the recipe, all over HTTP", retriers{budgeted, budgeted, budgeted}, true)
	naive      = relay("three retries at each hop", retriers{unthrottled, unthrottled, unthrottled}, false)
	noRetries  = relay("no retries", retriers{once, once, once}, false)
)

// relay is 70% of the load that 50 workers can bear, with a dip.
func relay(name string, r retriers, final bool) sim.Relay {
	return sim.Relay{
		Name: name, Workers: 50, Service: sim.Service{Typical: 100 * time.Millisecond, Sigma: 0.5}, Deadline: time.Second,
		Load: 0.7, Dip: dipSeconds * time.Second, For: 40 * time.Second, Limited: lastLimited, Retriers: r, Final: final,
	}
}

func byChance(r sim.Relay) sim.Relay {
	r.Dip, r.Chance, r.For = 0, 0.05, 20*time.Second
	return r
}

func sumOf(seconds []sim.Second) (sum sim.Second) {
	for _, s := range seconds {
		sum.Requests, sum.Good, sum.Attempts = sum.Requests+s.Requests, sum.Good+s.Good, sum.Attempts+s.Attempts
	}
	return sum
}

func success(seconds ...sim.Second) float64 {
	sum := sumOf(seconds)
	return float64(sum.Good) / float64(sum.Requests)
}

// recovery returns the seconds from the end of the dip until five in a row have 90% success each.
func recovery(seconds []sim.Second) (took int, recovered bool) {
	for after := seconds[dipSeconds:]; took+5 <= len(after); took++ {
		if !slices.ContainsFunc(after[took:took+5], func(s sim.Second) bool { return success(s) < 0.9 }) {
			return took, true
		}
	}
	return took, false
}

func onFewWorkers(r sim.Relay) sim.Relay {
	r.Workers = 20
	return r
}

func withAllLimited(r sim.Relay) sim.Relay {
	r.Name, r.Limited = r.Name+"; all hops limited", allLimited
	return r
}

// How soon they recover varies with the jitter of the retries, so the report measures that.
func TestHopsThatRetryByTheRecipeRecoverFromADip(t *testing.T) {
	for _, r := range []sim.Relay{recipe, withAllLimited(recipe)} {
		seconds := onFewWorkers(r).Run(t, 1, Adaptive.New)
		dip := sumOf(seconds[:dipSeconds])
		atMost(t, r.Name+": the attempts for each request in the dip", float64(dip.Attempts)/float64(dip.Requests), 1.2)
		atLeast(t, r.Name+": success from 5 s after the dip", success(seconds[dipSeconds+5:]...), 0.9)
	}
}

func TestRetriesByTheRecipeAbsorbRefusalsByChance(t *testing.T) {
	atLeast(t, "success", success(byChance(onFewWorkers(recipe)).Run(t, 1, Adaptive.New)...), 0.985)
}

func TestReportRetriesAtThreeHops(t *testing.T) {
	needReport(t)
	var relays []sim.Relay
	for _, r := range []sim.Relay{
		noRetries, naive,
		relay("budgets alone", recipe.Retriers, false), relay("final refusals alone", naive.Retriers, true),
		recipe, httpRecipe,
	} {
		relays = append(relays, r, withAllLimited(r))
	}
	rows := inParallel(t, relays, func(r sim.Relay) string { return r.Name }, func(t *testing.T, r sim.Relay) []string {
		var during, after, chance []sim.Second
		var times []string
		for seed := range uint64(*seeds) {
			seconds := r.Run(t, seed+1, Adaptive.New)
			during, after = append(during, seconds[:dipSeconds]...), append(after, seconds[dipSeconds+5:]...)
			chance = append(chance, byChance(r).Run(t, seed+1, Adaptive.New)...)
			took, recovered := recovery(seconds)
			times = append(times, map[bool]string{true: fmt.Sprint(took), false: "no"}[recovered])
		}
		dip := sumOf(during)
		return []string{
			r.Name, share(success(during...)), share(float64(dip.Attempts) / float64(dip.Requests)),
			fmt.Sprint(times), share(success(after...)), fmt.Sprintf("%.3f", success(chance...)),
		}
	})
	printHeader("Clients", "Success in the dip", "Attempts for each request", "Seconds to recover, by seed", "Success from 5 s after", "With 5% refused by chance")
	for _, row := range rows {
		printRow(row...)
	}
}
