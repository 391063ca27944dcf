package sim

import (
	"context"
	"fmt"
	"time"
)

// onset is when overload starts, after a time at half load.
const onset = 20 * second

// steady is a class at that rate, with a route of its own and a deadline of ten
// service times, or a second if that is longer.
func steady(name string, rate float64, service time.Duration, site *Site) Class {
	return Class{
		Name: name, Route: name, Site: site, Rate: rate,
		Service: Service{Typical: service, Sigma: 0.5}, Deadline: max(second, 10*service),
	}
}

// surging is a class that takes that share of a site's capacity from the onset, and
// the share calm before it.
func surging(name string, calm, share float64, service time.Duration, site *Site) Class {
	peak := float64(site.Workers) / service.Seconds()
	c := steady(name, calm*peak, service, site)
	c.Surge, c.SurgeTo = Span{From: onset}, share*peak
	return c
}

// streams open at that rate for the whole run, and their clients end them.
func streams(rate float64, length time.Duration) Class {
	c := steady("streams", rate, length, nil)
	c.Stream, c.StreamEnds, c.Deadline = true, context.Canceled, 5*second
	return c
}

func (c Class) with(change func(*Class)) Class {
	change(&c)
	return c
}

func overloaded(workers int) *Site { return &Site{Workers: workers, Overloaded: true} }

func mixture(name string, classes ...Class) Mixture {
	return Mixture{Name: name, Length: onset + minute, Warmup: onset, Classes: classes}
}

func (m Mixture) with(change func(*Mixture)) Mixture {
	change(&m)
	return m
}

// A Trial is a mixture that the self-tuning limit was tuned on.
type Trial struct {
	Mixture
	Protected bool // a backend is overloaded, and a limit can help without doing harm
}

// Mixed returns all of them.
func Mixed() []Trial {
	hanging := mixture("a route hangs for 30 s", steady("healthy", 200, 100*ms, nil),
		steady("hanging", 40, 100*ms, nil).with(func(c *Class) { c.Hanging = Span{onset, onset + 30*second} }))
	slowRoute := mixture("a route of 2 s calls at 5x", steady("quick", 50, 20*ms, nil), surging("slow", 0.5, 5, 2*second, overloaded(4))).
		with(func(m *Mixture) { m.Length += 2 * minute })
	return []Trial{
		{mixture("200 streams open one by one", steady("calls", 100, 100*ms, &Site{Workers: 20}), streams(2.5, time.Hour)).Unrouted(), false},
		{mixture("calls of 20 ms and 2 s", steady("quick", 50, 20*ms, nil), steady("slow", 15, 2*second, nil)).Unrouted(), false},
		{heavyFromCold().Unrouted(), false},
		{mixture("calls go from 10 to 500 ms", steady("calls", 400, 10*ms, nil).with(func(c *Class) {
			c.Deadline, c.Slow, c.SlowBy = 5*second, Span{From: onset}, 50
		})).Unrouted(), false},
		{Outage().Unrouted(), false},
		{hastyBatches().Unrouted(), false},
		{mixture("the process stops for 300 ms", steady("calls", 2000, 2*ms, &Site{Workers: 16})).with(func(m *Mixture) {
			m.Length, m.Warmup, m.Pause = 6*second, 0, Span{3 * second, 3*second + 300*ms}
		}), false},
		{mixture("1,600 calls at once", steady("crowd", 0, 100*ms, &Site{Workers: 8}).with(func(c *Class) {
			c.Burst, c.Deadline = Burst{Size: 1600}, 0
		})).Unrouted(), false},
		{Loops(200, 5*second).Unrouted(), false},
		{hanging, false},
		{hanging.Unrouted(), false},
		{slowRoute, true},
		{slowRoute.Unrouted(), false},
		{BesideStreams(time.Hour, nil).Unrouted(), true},
		{BesideStreams(10*second, nil), true},
		{BesideStreams(10*second, nil).Unrouted(), true},
		{Mistaken(), true},
		{sharedBackend().HangingUp(), true},
		{oneAfterAnother(), true},
		{manyRoutes("30 routes at 2x on one backend", 0.5, 2), true},
		{manyRoutes("30 routes, from cold into 3x", 3, 3).with(func(m *Mixture) { m.Warmup, m.Length = 0, minute }), true},
		{oneOfEach(), true},
		{mixture("two routes at 2x, on 8 and 40 workers",
			surging("small", 0.5, 2, 100*ms, overloaded(8)), surging("large", 0.5, 2, 100*ms, overloaded(40))), true},
	}
}

func heavyFromCold() Mixture {
	m := mixture("from cold, 4 s calls that weigh about 1,000")
	for _, weight := range []int64{900, 1000, 1100} {
		m.Classes = append(m.Classes, steady(fmt.Sprint(weight), 50.0/3, 4*second, nil).with(func(c *Class) {
			c.Weight, c.Deadline = weight, 10*second
		}))
	}
	return m
}

// OutageEnds is when the second of [Outage]'s two faults is over.
const OutageEnds = 50 * second

// Outage is one call that never ends, beside others that meet two seconds of refusals
// and later hang for ten.
func Outage() Mixture {
	return mixture("one long call, 2 s of refusals, a 10 s hang",
		streams(0, time.Hour).with(func(c *Class) { c.Burst = Burst{Size: 1, At: second} }),
		steady("calls", 200, 100*ms, overloaded(50)).with(func(c *Class) {
			c.Refusing, c.Hanging = Span{onset, onset + 2*second}, Span{OutageEnds - 10*second, OutageEnds}
		}))
}

// DipEnds is when [Dip]'s backend has all its workers again.
const DipEnds = 40 * second

// Dip is a backend at nine tenths of its capacity, which loses three quarters of it for 20 s.
func Dip() Mixture {
	site := overloaded(50)
	site.Dip = Span{onset, DipEnds}
	return mixture("a dip", steady("calls", 450, 100*ms, site)).with(func(m *Mixture) { m.Length = DipEnds + 15*second })
}

func hastyBatches() Mixture {
	return mixture("batches of hasty calls and of refusals", steady("calls", 400, 100*ms, nil),
		steady("hasty", 0, 100*ms, nil).with(func(c *Class) { c.Deadline, c.Burst = ms, Burst{12, 5 * second, 2 * second} }),
		steady("refused", 0, 100*ms, nil).with(func(c *Class) { c.Refusing, c.Burst = Span{From: 1}, Burst{40, 6 * second, 2 * second} }))
}

// Loops is that many clients that call again and again, on 8 workers of 50 ms.
func Loops(clients int, deadline time.Duration) Mixture {
	return mixture(fmt.Sprint(clients, " looping clients"), steady("loops", 0, 50*ms, overloaded(8)).with(func(c *Class) {
		c.Loops, c.Deadline = clients, deadline
	}))
}

// BesideStreams is twice the load that 20 workers can bear, beside streams of that
// length that end with that result. About 75 are open at a time.
func BesideStreams(length time.Duration, ends error) Mixture {
	open := streams(75/length.Seconds(), length).with(func(c *Class) { c.StreamEnds = ends })
	if length > onset {
		open.Burst = Burst{Size: 75, At: second}
	}
	return mixture(fmt.Sprintf("2x beside 75 streams of %v", length), surging("calls", 0.5, 2, 100*ms, overloaded(20)), open)
}

func sharedBackend() Mixture {
	site := overloaded(30)
	return mixture("routes of 20 and 400 ms at 2x on one backend", surging("quick", 0.25, 1, 20*ms, site), surging("slow", 0.25, 1, 400*ms, site)).
		with(func(m *Mixture) { m.Length -= 20 * second })
}

// oneAfterAnother gives no hint in its timing that the routes share a backend.
func oneAfterAnother() Mixture {
	m, site := mixture("three routes overload one backend in turn"), overloaded(30)
	for i := range 3 {
		m.Classes = append(m.Classes, surging(fmt.Sprint("route ", i), 0.05, 1.5, 100*ms, site).with(func(c *Class) {
			c.Surge.From += time.Duration(i) * 15 * second
		}))
	}
	return m
}

// manyRoutes has the nth route make 1/n as many calls as the first, of 50 to 200 ms.
func manyRoutes(name string, calm, load float64) Mixture {
	const routes, sumOfShares = 30, 3.995
	m, site := mixture(name), overloaded(30)
	for i := range routes {
		share, service := 1/float64(i+1)/sumOfShares, []time.Duration{100 * ms, 50 * ms, 200 * ms}[i%3]
		m.Classes = append(m.Classes, surging(fmt.Sprint("route ", i), calm*share, load*share, service, site))
	}
	return m
}

func oneOfEach() Mixture {
	m := mixture("28 healthy routes, one that hangs, one at 3x", surging("overloaded", 0.5, 3, 100*ms, overloaded(10)),
		steady("hanging", 20, 100*ms, nil).with(func(c *Class) { c.Hanging = Span{onset, onset + 30*second} }))
	for i := range 28 {
		m.Classes = append(m.Classes, steady(fmt.Sprint("healthy ", i), 50/float64(i+1), 50*ms, nil))
	}
	return m
}

// Mistaken has a healthy route get busier and stall just as another becomes overloaded, so
// that the two seem to share a bottleneck.
func Mistaken() Mixture {
	return mixture("a healthy route stalls as another overloads", surging("overloaded", 0.5, 3, 100*ms, overloaded(10)),
		steady("healthy", 100, 100*ms, nil).with(func(c *Class) {
			c.Surge, c.SurgeTo, c.Slow, c.SlowBy = Span{From: onset}, 300, Span{onset, onset + second/2}, 4
		}))
}

// Tenants is eight quiet tenants, each at a fiftieth of the capacity, and then that
// many noisy ones that together offer three times the capacity.
func Tenants(noisy int) Mixture {
	m, site := mixture(fmt.Sprintf("8 quiet tenants beside %d noisy", noisy)), overloaded(50)
	for i := range 8 + noisy {
		c := surging(fmt.Sprint("quiet ", i), 0.02, 0.02, 100*ms, site)
		if i >= 8 {
			c = surging(fmt.Sprint("noisy ", i), 0.34/float64(noisy), 3/float64(noisy), 100*ms, site)
		}
		c.Key, c.Route = c.Name, ""
		m.Classes = append(m.Classes, c)
	}
	return m
}

// CheapAndCostly is a cheap route and then a costly one, on one backend.
func CheapAndCostly() Mixture {
	site := overloaded(50)
	return mixture("a cheap route beside a costly one", surging("cheap", 0.2, 0.2, 20*ms, site), surging("costly", 0.3, 1.8, 500*ms, site))
}
