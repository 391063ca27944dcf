package sim

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
)

var errUnrelated = errors.New("sim: no such record")

// Run plays the scenario through a limiter that build makes inside the bubble,
// and returns the calls with their outcomes.
func (s Scenario) Run(t *testing.T, seed uint64, build func() permitgate.Limiter) []Call {
	calls := s.Calls(seed)
	synctest.Test(t, func(*testing.T) {
		limiter, server := build(), newServer(s)
		var clients sync.WaitGroup
		clients.Go(server.followPhases)
		for i := range calls {
			time.Sleep(calls[i].Arrives - time.Since(server.start))
			clients.Go(func() { server.call(limiter, &calls[i]) })
		}
		clients.Wait()
		server.alarm.Stop()
	})
	return calls
}

// A server runs a Backend on the bubble's clock.
type server struct {
	Scenario
	start time.Time

	mu      sync.Mutex
	backend Backend
	alarm   *time.Timer // for the next job's end
}

func newServer(s Scenario) *server {
	v := &server{Scenario: s, start: time.Now(), backend: Backend{Workers: s.Workers, Curve: s.Curve, Pool: s.Pool}}
	if s.Curve == nil {
		v.backend.Curve = SharpKnee
	}
	v.alarm = time.AfterFunc(time.Hour, func() { v.update(func() {}) })
	return v
}

// update brings the backend to the present, and changes it.
func (v *server) update(change func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.backend.Advance(time.Since(v.start))
	change()
	if next, ok := v.backend.Next(); ok {
		v.alarm.Reset(next)
	}
}

func (v *server) followPhases() {
	for _, p := range v.Phases {
		v.update(func() { v.backend.Workers = cmp.Or(p.Workers, v.Workers) })
		time.Sleep(p.For)
	}
}

func (v *server) call(limiter permitgate.Limiter, c *Call) {
	ctx := context.Background()
	var cancel context.CancelFunc
	if v.HangUp {
		ctx, cancel = context.WithCancel(ctx)
		defer time.AfterFunc(v.Deadline, cancel).Stop()
	} else if v.Deadline > 0 {
		ctx, cancel = context.WithTimeout(ctx, v.Deadline)
		defer cancel()
	}
	c.Refused = true
	err := permitgate.Run(ctx, limiter, c.Request, func(ctx context.Context) error {
		c.Refused = false
		return v.serve(ctx, c)
	})
	c.Latency, c.Good = time.Since(v.start)-c.Arrives, err == nil
}

func (v *server) serve(ctx context.Context, c *Call) error {
	switch {
	case c.Failing:
		return quickly(errUnrelated)
	case c.Cached:
		return quickly(nil)
	}
	var done chan struct{}
	v.update(func() {
		if v.RefuseFrom == 0 || float64(v.backend.Load()) < v.RefuseFrom*float64(v.backend.Workers) {
			done = make(chan struct{})
			v.backend.Add(c.Weight, c.Work, func() { close(done) })
		}
	})
	if done == nil {
		return quickly(permitgate.ErrOverloaded)
	}
	var abandoned <-chan struct{}
	if v.Abandon {
		abandoned = ctx.Done()
	}
	select {
	case <-done:
	case <-abandoned:
	}
	return ctx.Err()
}

func quickly(err error) error {
	time.Sleep(Quick)
	return err
}
