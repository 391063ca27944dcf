package sim

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/permitgate/permitgate"
)

// A Mixture is several classes of call that pass through a limiter, on their way
// to any number of backends.
type Mixture struct {
	Name    string
	Length  time.Duration // calls arrive for this long
	Warmup  time.Duration // goodput is scored from here on; answers count from the start
	Classes []Class
	Pause   Span // the whole process stands still
}

// A Span is a stretch of a run. A To of 0 is the run's end, unless From is 0 too:
// the zero Span is empty.
type Span struct{ From, To time.Duration }

func (s Span) has(at time.Duration) bool {
	return s != Span{} && at >= s.From && (s.To == 0 || at < s.To)
}

// A Site is a backend of a mixture. Classes that name the same one share it.
type Site struct {
	Workers    int
	Curve      Curve // nil for SharpKnee
	Pool       bool
	Dip        Span // it has a quarter of its workers
	Overloaded bool // so its goodput is scored
}

// A Class is calls of one kind, which no limiter should leave worse off.
type Class struct {
	Name       string
	Route, Key string
	Replica    int   // which has a limiter of its own
	Weight     int64 // for the limiter; 0 for 1. Each call is one job all the same.
	Site       *Site // nil for work that nothing slows down
	Service    Service

	Rate    float64 // calls a second
	Surge   Span    // during which the rate is SurgeTo
	SurgeTo float64
	Burst   Burst
	Loops   int // clients that call again as soon as they have an answer

	Deadline time.Duration // 0 for none
	HangUp   bool          // as in a Scenario
	Abandon  bool          // as in a Scenario

	// A stream is answered if it starts within the deadline, and then lasts its
	// service time. It ends with this result: nil, or a cancellation by its client.
	Stream     bool
	StreamEnds error

	Refusing Span // calls fail at once with an overload error
	Hanging  Span // calls do not start until it is over, or return at their deadline
	Slow     Span // calls take SlowBy times as long
	SlowBy   float64
}

// A Burst is Size calls at one instant: the first at At, and then one each Every.
type Burst struct {
	Size      int
	At, Every time.Duration
}

// A Visit is one call of a mixture, and what became of it.
type Visit struct {
	Class         int
	Arrives, Work time.Duration

	Ends     time.Duration
	Refused  bool // by the limiter
	Answered bool
}

// Unrouted returns the mixture as a limiter sees it through Do, with no routes.
func (m Mixture) Unrouted() Mixture {
	return m.withEach(", no routes", func(c *Class) { c.Route = "" })
}

// HangingUp returns the mixture as an HTTP server sees it, with no deadlines.
func (m Mixture) HangingUp() Mixture {
	return m.withEach(", clients hang up", func(c *Class) { c.HangUp = true })
}

func (m Mixture) withEach(suffix string, change func(*Class)) Mixture {
	m.Name, m.Classes = m.Name+suffix, slices.Clone(m.Classes)
	for i := range m.Classes {
		change(&m.Classes[i])
	}
	return m
}

func (c *Class) request() permitgate.Request {
	return permitgate.Request{Route: c.Route, Key: c.Key, Weight: c.Weight}
}

// visits returns the calls that do not depend on earlier answers, in order of arrival.
func (m *Mixture) visits(seed uint64) (visits []Visit) {
	for i := range m.Classes {
		c, dice := &m.Classes[i], rand.New(rand.NewPCG(seed, uint64(i)))
		add := func(at time.Duration) {
			visits = append(visits, Visit{Class: i, Arrives: at, Work: c.Service.draw(dice)})
		}

		// Arrivals are drawn at the higher of the two rates, and thinned.
		for at, most := time.Duration(0), max(c.Rate, c.SurgeTo); most > 0; {
			if at += scale(time.Second, dice.ExpFloat64()/most); at >= m.Length {
				break
			}
			rate := c.Rate
			if c.Surge.has(at) {
				rate = c.SurgeTo
			}
			if dice.Float64()*most < rate {
				add(at)
			}
		}
		for at := c.Burst.At; c.Burst.Size > 0 && at < m.Length; at += cmp.Or(c.Burst.Every, m.Length) {
			for range c.Burst.Size {
				add(at)
			}
		}
	}
	slices.SortStableFunc(visits, func(a, b Visit) int { return cmp.Compare(a.Arrives, b.Arrives) })
	return visits
}
