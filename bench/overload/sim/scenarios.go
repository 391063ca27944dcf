package sim

import "time"

const (
	ms     = time.Millisecond
	second = time.Second
	minute = time.Minute
)

// Steady is half a minute at half load, and then that load, on a backend with a
// sharp knee. The deadline is ten mean service times.
func Steady(name string, workers int, service time.Duration, load float64, length time.Duration) Scenario {
	return Scenario{
		Name: name, Workers: workers, Service: Service{Typical: service, Sigma: 0.5}, Deadline: 10 * service,
		Phases: []Phase{{For: 30 * second, Load: 0.5, Warmup: true}, {For: length, Load: load}},
	}
}

func usual(name string, load float64) Scenario { return Steady(name, 50, 100*ms, load, minute) }

func (s Scenario) with(change func(*Scenario)) Scenario {
	change(&s)
	return s
}

func cold(s *Scenario) { s.Phases = s.Phases[1:] }

// dip takes three quarters of the workers away for a minute.
func dip(s *Scenario) {
	load := s.Phases[1].Load
	s.Phases = append(s.Phases[:1], Phase{For: 30 * second, Load: load},
		Phase{For: minute, Load: load, Workers: s.Workers / 4}, Phase{For: minute, Load: load})
}

// Standard returns the sixteen scenarios that the self-tuning limit was tuned on.
func Standard() []Scenario {
	return []Scenario{
		Steady("0.5x, 8 workers", 8, 20*ms, 0.5, minute),
		Steady("0.5x, 400 workers", 400, 400*ms, 0.5, minute),
		usual("0.5x, heavy tail, 3% always late", 0.5).with(func(s *Scenario) { s.Service.Sigma, s.Deadline = 1.5, 600*ms }),
		usual("1x", 1),
		Steady("2x, 400 workers", 400, 400*ms, 2, 2*minute),
		usual("10x", 10),
		Steady("3x from cold, 8 workers", 8, 20*ms, 3, minute).with(cold),
		usual("0.9x, workers dip to a quarter", 0.9).with(dip),
		usual("0.7x, service time triples", 0.7).with(func(s *Scenario) {
			s.Deadline, s.Phases = 2*second, append(s.Phases, Phase{For: 2 * minute, Load: 0.7, Slowdown: 3})
		}),
		Steady("2x, 5% take 200 times as long", 50, 10*ms, 2, 2*minute).with(func(s *Scenario) {
			s.Service.Long, s.Service.LongFactor, s.Deadline = 0.05, 200, 6*second
		}),
		Steady("2x, heavy tail", 50, 100*ms, 2, 2*minute).with(func(s *Scenario) { s.Service.Sigma, s.Deadline = 1.5, 5*second }),
		usual("0.9x, dip, calls abandoned at 0.4 s", 0.9).with(dip).with(func(s *Scenario) { s.Abandon, s.Deadline = true, 400*ms }),
		usual("2x, 70% fail for other reasons", 2).with(func(s *Scenario) { s.Failing = 0.7 }),
		usual("4x, backend refuses from 1.5 N", 4).with(func(s *Scenario) { s.RefuseFrom = 1.5 }),
		usual("0.1x, bursts of 4 N", 0.1).with(func(s *Scenario) { s.Phases[1].Burst, s.Phases[1].BurstEvery = 200, 5*second }),
		Steady("2x, the end of 30 minutes", 8, 100*ms, 2, 27*minute).with(func(s *Scenario) {
			s.Curve, s.Deadline, s.Phases[1].Warmup = Plateau, 2*second, true
			s.Phases = append(s.Phases, Phase{For: 3 * minute, Load: 2})
		}),
	}
}

// Further returns the other scenarios that it was tuned on: its known ways to fail.
func Further() []Scenario {
	return []Scenario{
		usual("0.5x, 60% always late", 0.5).with(func(s *Scenario) { s.Deadline = 77 * ms }),
		usual("0.5x, 60% always late and abandoned", 0.5).with(func(s *Scenario) { s.Deadline, s.Abandon = 77*ms, true }),
		usual("0.5x, 90% always late", 0.5).with(func(s *Scenario) { s.Deadline = 47 * ms }),
		Steady("3x from cold, 400 workers", 400, 400*ms, 3, minute).with(cold),
		Steady("3x from cold, 3 workers", 3, 50*ms, 3, minute).with(cold),
		usual("2x, 90% answered from a cache", 2).with(func(s *Scenario) { s.Cached = 0.9 }),
		usual("2x, 5% weigh 8", 2).with(func(s *Scenario) { s.Heavy = 0.05 }),
		usual("2x, constant service time", 2).with(func(s *Scenario) { s.Service.Sigma = 0 }),
		usual("0.9x, dip, clients hang up", 0.9).with(dip).with(func(s *Scenario) { s.HangUp = true }),
		Steady("2x, latency drifts by 10%", 30, 50*ms, 2, minute).with(func(s *Scenario) { s.Wobble = 0.1 }),
	}
}

// Unseen returns scenarios that played no part in the tuning.
func Unseen() []Scenario {
	return []Scenario{
		usual("2x, soft knee", 2).with(func(s *Scenario) { s.Curve = SoftKnee }),
		Steady("3x, pool with its own queue", 20, 50*ms, 3, minute).with(func(s *Scenario) { s.Pool = true }),
		Steady("2x, 2 workers", 2, 20*ms, 2, minute),
		Steady("2x, 1 s service time", 50, second, 2, 5*minute),
		usual("2x, latency drifts by 30%", 2).with(func(s *Scenario) { s.Wobble = 0.3 }),
		Steady("1.3x, 2 ms service time", 16, 2*ms, 1.3, 15*second).with(func(s *Scenario) { s.Phases[0].For = 2 * second }),
		Steady("3x, workers quadruple", 25, 100*ms, 3, minute).with(func(s *Scenario) {
			s.Phases = append(s.Phases, Phase{For: minute, Load: 3, Workers: 100})
		}),
		Steady("2x, no deadlines", 100, 200*ms, 2, minute).with(func(s *Scenario) { s.Deadline = 0 }),
	}
}
