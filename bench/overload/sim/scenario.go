// Package sim offers a seeded, open-loop load to a simulated backend through a
// real limiter, in the virtual time of a [testing/synctest] bubble.
// docs/overload.md gives the method.
package sim

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/permitgate/permitgate"
)

// A Scenario is a backend and the load that it meets.
type Scenario struct {
	Name     string
	Workers  int
	Service  Service
	Deadline time.Duration // 0 for none
	Phases   []Phase

	Curve      Curve   // nil for SharpKnee
	Pool       bool    // jobs beyond the workers stand in line instead of sharing them
	RefuseFrom float64 // jobs per worker at which the backend refuses more; 0 for never
	Abandon    bool    // a call returns at its deadline, while the backend works on
	HangUp     bool    // the limiter sees no deadline, only a cancellation, as in an HTTP server
	Wobble     float64 // sigma of a factor on all service times, drawn anew every five of them

	// Shares of the calls.
	Failing float64 // fail at once, for a reason other than load
	Cached  float64 // succeed at once, without the backend
	Urgent  float64 // have a high priority
	Heavy   float64 // are HeavyWeight jobs in one call
}

// HeavyWeight is the weight of a heavy call.
const HeavyWeight = 8

// Quick is how long a failing, cached or refused call takes.
const Quick = time.Millisecond

// A Phase is a stretch of constant conditions.
type Phase struct {
	For      time.Duration
	Load     float64 // as a multiple of what the scenario's workers can do at first
	Warmup   bool    // not scored
	Workers  int     // 0 for the scenario's
	Slowdown float64 // a factor on service times; 0 for 1

	Burst      int // further calls, within half a service time
	BurstEvery time.Duration
}

// A Service is a distribution of service times: log-normal, and for a share of
// the calls longer by a factor.
type Service struct {
	Typical    time.Duration // the mean, long calls aside
	Sigma      float64
	Long       float64
	LongFactor float64
}

// Mean is the mean service time.
func (s Service) Mean() time.Duration { return scale(s.Typical, 1+s.Long*(s.LongFactor-1)) }

func (s Service) draw(dice *rand.Rand) time.Duration {
	factor := logNormal(dice, s.Sigma)
	if dice.Float64() < s.Long {
		factor *= s.LongFactor
	}
	return scale(s.Typical, factor)
}

// A Call is one client's request, and what became of it.
type Call struct {
	permitgate.Request
	Arrives, Work   time.Duration
	Phase           int
	Failing, Cached bool

	Latency time.Duration
	Refused bool // by the limiter
	Good    bool // succeeded within the deadline
}

// Calls returns the scenario's calls in order of arrival.
func (s Scenario) Calls(seed uint64) []Call {
	dice := rand.New(rand.NewPCG(seed, 0))
	calls := s.arrivals(dice)
	wobble, wobbleUntil := 1.0, time.Duration(0)
	for i := range calls {
		c := &calls[i]
		if c.Arrives >= wobbleUntil {
			wobble, wobbleUntil = logNormal(dice, s.Wobble), c.Arrives+5*s.Service.Mean()
		}
		c.Weight, c.Work = 1, scale(s.Service.draw(dice), wobble*cmp.Or(s.Phases[c.Phase].Slowdown, 1))
		switch kind := dice.Float64(); {
		case kind < s.Failing:
			c.Failing, c.Work = true, Quick
		case kind < s.Failing+s.Cached:
			c.Cached, c.Work = true, Quick
		case dice.Float64() < s.Heavy:
			c.Weight = HeavyWeight
		}
		if dice.Float64() < s.Urgent {
			c.Priority = permitgate.PriorityHigh
		}
	}
	return calls
}

func (s Scenario) arrivals(dice *rand.Rand) (calls []Call) {
	var start time.Duration
	for i, p := range s.Phases {
		end := start + p.For
		if p.Load > 0 {
			gap := func() time.Duration { return scale(time.Second, dice.ExpFloat64()/(p.Load*s.peak(Phase{}))) }
			for at := start + gap(); at < end; at += gap() {
				calls = append(calls, Call{Arrives: at, Phase: i})
			}
		}
		for at := start; p.Burst > 0 && at < end; at += cmp.Or(p.BurstEvery, p.For) {
			for range p.Burst {
				calls = append(calls, Call{Arrives: at + scale(s.Service.Mean(), dice.Float64()/2), Phase: i})
			}
		}
		start = end
	}
	slices.SortFunc(calls, func(a, b Call) int { return cmp.Compare(a.Arrives, b.Arrives) })
	return calls
}

// peak is the most calls a second, of all kinds, that can be answered in p.
func (s Scenario) peak(p Phase) float64 {
	jobsPerCall := (1 - s.Failing - s.Cached) * (1 + s.Heavy*(HeavyWeight-1))
	return float64(cmp.Or(p.Workers, s.Workers)) / (jobsPerCall * s.Service.Mean().Seconds() * cmp.Or(p.Slowdown, 1))
}

// logNormal has a mean of 1.
func logNormal(dice *rand.Rand, sigma float64) float64 {
	return math.Exp(sigma*dice.NormFloat64() - sigma*sigma/2)
}

func scale(d time.Duration, factor float64) time.Duration { return time.Duration(float64(d) * factor) }
