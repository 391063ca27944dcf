package sim

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
)

// Run plays the mixture through limiters that build makes inside the bubble, one for each replica.
func (m Mixture) Run(t *testing.T, seed uint64, build func() permitgate.Limiter) Outcome {
	p := &play{Mixture: m, servers: map[*Site]*server{}}
	visits := m.visits(seed)
	synctest.Test(t, func(*testing.T) {
		p.start = time.Now()
		for _, c := range m.Classes {
			for len(p.limiters) <= c.Replica {
				p.limiters = append(p.limiters, build())
			}
			p.open(c.Site)
		}
		for i, c := range m.Classes {
			for client := range c.Loops {
				p.clients.Go(func() { p.loop(i, rand.New(rand.NewPCG(seed, uint64(i+1)<<32|uint64(client)))) })
			}
		}
		for i := range visits {
			p.sleepUntil(visits[i].Arrives)
			p.clients.Go(func() { p.call(&visits[i]) })
		}
		p.clients.Wait()
		for _, v := range p.servers {
			v.alarm.Stop()
		}
	})
	return Outcome{m, slices.Concat(visits, p.looped)}
}

// A play is one run of a mixture.
type play struct {
	Mixture
	limiters []permitgate.Limiter
	start    time.Time
	servers  map[*Site]*server
	clients  sync.WaitGroup

	mu     sync.Mutex
	looped []Visit
}

func (p *play) now() time.Duration { return time.Since(p.start) }

func (p *play) sleepUntil(at time.Duration) { time.Sleep(at - p.now()) }

func (p *play) open(s *Site) {
	if s == nil || p.servers[s] != nil {
		return
	}
	v := newServer(Backend{Workers: s.Workers, Curve: s.Curve, Pool: s.Pool}, 0)
	p.servers[s] = v
	if s.Dip != (Span{}) {
		p.clients.Go(func() {
			p.sleepUntil(s.Dip.From)
			v.setWorkers(s.Workers / 4)
			p.sleepUntil(s.Dip.To)
			v.setWorkers(s.Workers)
		})
	}
}

// loop is one client of a closed loop. It pauses after a failure, or virtual time
// would stand still.
func (p *play) loop(class int, dice *rand.Rand) {
	var visits []Visit
	for p.now() < p.Length {
		v := Visit{Class: class, Arrives: p.now(), Work: p.Classes[class].Service.draw(dice)}
		if p.call(&v); !v.Answered {
			time.Sleep(v.Work)
		}
		visits = append(visits, v)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.looped = append(p.looped, visits...)
}

func (p *play) call(v *Visit) {
	c := &p.Classes[v.Class]
	ctx, cancel := patience(c.Deadline, c.HangUp || c.Stream)
	defer cancel()
	p.sitOutThePause()
	v.Refused = true
	err := permitgate.Run(ctx, p.limiters[c.Replica], c.request(), func(ctx context.Context) error {
		v.Refused = false
		defer p.sitOutThePause()
		return p.serve(ctx, c, v.Work)
	})
	v.Ends, v.Answered = p.now(), err == nil || c.Stream && !v.Refused
}

func (p *play) sitOutThePause() {
	if p.Pause.has(p.now()) {
		p.sleepUntil(p.Pause.To)
	}
}

func (p *play) serve(ctx context.Context, c *Class, work time.Duration) error {
	switch now := p.now(); {
	case c.Stream:
		time.Sleep(work)
		return c.StreamEnds
	case c.Refusing.has(now):
		return quickly(permitgate.ErrOverloaded)
	case c.Slow.has(now):
		work = scale(work, c.SlowBy)
	case c.Hanging.has(now):
		if err := sleep(ctx, c.Hanging.To-now); err != nil {
			return err
		}
	}
	if c.Site != nil {
		return p.servers[c.Site].serve(ctx, 1, work, c.Abandon)
	}
	return sleep(ctx, work)
}

func sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err()
}
