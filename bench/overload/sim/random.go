package sim

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"time"
)

// Random draws a mixture: one to three backends with a few routes each, and up to
// four other classes, such as streams, bursts and routes that hang. Each class has a
// route of its own, unless no backend is overloaded: then all may have none.
func Random(seed uint64) Mixture {
	g := generator{rand.New(rand.NewPCG(seed, math.MaxUint64))}
	m := mixture(fmt.Sprint("mixture ", seed))
	anyOverloaded := false
	for site := range 1 + g.IntN(3) {
		classes := g.backend(site)
		m.Classes, anyOverloaded = append(m.Classes, classes...), anyOverloaded || classes[0].Site.Overloaded
	}
	for i := range g.IntN(5) {
		m.Classes = append(m.Classes, g.bystander(i))
	}
	if g.chance(0.2) {
		at := g.between(5*second, m.Length)
		m.Pause = Span{at, at + g.between(50*ms, 400*ms)}
	}
	if g.chance(0.4) {
		m = m.HangingUp()
	}
	if !anyOverloaded && g.chance(0.5) {
		m = m.Unrouted()
	}
	return m
}

type generator struct{ *rand.Rand }

func (g generator) chance(p float64) bool { return g.Float64() < p }

// spread is uniform in its logarithm.
func (g generator) spread(least, most float64) float64 {
	return least * math.Pow(most/least, g.Float64())
}

func (g generator) between(least, most time.Duration) time.Duration {
	return time.Duration(g.spread(float64(least), float64(most)))
}

// span starts with the onset as often as not, which tempts a limiter to see one cause.
func (g generator) span(longest time.Duration) Span {
	from := onset
	if g.chance(0.5) {
		from = g.between(5*second, 50*second)
	}
	return Span{from, from + g.between(second/2, longest)}
}

// backend draws a site and the routes that share it.
func (g generator) backend(n int) (classes []Class) {
	const mostCalls = 150 // a second at full load, which bounds the cost of a run
	site, load := &Site{Workers: int(g.spread(4, 60)), Pool: g.chance(0.2)}, g.spread(0.2, 0.7)
	calm := load
	if site.Overloaded = g.chance(0.5); site.Overloaded {
		load = g.spread(1.5, 5)
	}
	routes, weight, abandon := int(g.spread(1, 7)), int64(1), g.chance(0.3)
	if g.chance(0.2) {
		weight = int64(g.spread(2, 2000))
	}
	shortest := scale(second, float64(site.Workers)/mostCalls)
	for i := range routes {
		share, service := 1/float64(routes), g.between(shortest, 4*shortest)
		c := surging(fmt.Sprintf("route %d of backend %d", i, n), calm*share, load*share, service, site)
		c.Weight, c.Abandon = weight, abandon
		classes = append(classes, g.vary(c))
	}
	return classes
}

// vary draws a class's spread of service times and its deadline.
func (g generator) vary(c Class) Class {
	c.Service.Sigma, c.Deadline = g.spread(0.2, 1), scale(c.Service.Typical, g.spread(6, 40))
	return c
}

// bystander draws a class that no backend slows down.
func (g generator) bystander(n int) Class {
	c := g.vary(steady("", g.spread(2, 150), g.between(5*ms, 2*second), nil))
	if g.chance(0.2) {
		c.Deadline = 0
	}
	switch g.IntN(7) {
	case 0:
		length := g.between(second/2, time.Hour)
		c = streams(g.spread(0.5, 20), length)
		c.Burst, c.StreamEnds = Burst{Size: g.IntN(200), At: g.between(ms, minute)}, []error{nil, context.Canceled}[g.IntN(2)]
	case 1:
		c.Name, c.Hanging = "hanging", g.span(30*second)
	case 2:
		c.Name, c.Refusing = "refusing", g.span(30*second)
	case 3:
		c.Name, c.Slow, c.SlowBy = "slowing", g.span(minute), g.spread(2, 20)
		c.Deadline = scale(c.Deadline, c.SlowBy)
	case 4:
		c.Name, c.Burst = "bursts", Burst{int(g.spread(20, 400)), g.between(second, 30*second), g.between(3*second, 40*second)}
	case 5:
		c.Name, c.Rate, c.Loops = "loops", 0, int(g.spread(1, 100*c.Service.Typical.Seconds()+2))
	default:
		c.Name, c.Weight = "heavy", int64(g.spread(2, 2000))
	}
	c.Name = fmt.Sprint(c.Name, " ", n)
	c.Route = c.Name
	return c
}
