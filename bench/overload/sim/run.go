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
		limiter, server := build(), newServer(Backend{Workers: s.Workers, Curve: s.Curve, Pool: s.Pool}, s.RefuseFrom)
		var clients sync.WaitGroup
		clients.Go(func() {
			for _, p := range s.Phases {
				server.setWorkers(cmp.Or(p.Workers, s.Workers))
				time.Sleep(p.For)
			}
		})
		for i := range calls {
			time.Sleep(calls[i].Arrives - time.Since(server.start))
			clients.Go(func() { s.call(limiter, server, &calls[i]) })
		}
		clients.Wait()
		server.alarm.Stop()
	})
	return calls
}

func (s *Scenario) call(limiter permitgate.Limiter, v *server, c *Call) {
	ctx, cancel := patience(s.Deadline, s.HangUp)
	defer cancel()
	c.Refused = true
	err := permitgate.Run(ctx, limiter, c.Request, func(ctx context.Context) error {
		c.Refused = false
		switch {
		case c.Failing:
			return quickly(errUnrelated)
		case c.Cached:
			return quickly(nil)
		}
		return v.serve(ctx, c.Weight, c.Work, s.Abandon)
	})
	c.Latency, c.Good = time.Since(v.start)-c.Arrives, err == nil
}
