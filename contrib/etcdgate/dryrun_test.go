package etcdgate

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/permitgate/permitgate"
)

func TestInADryRunACutOffMemberCancelsAndRefusesNobody(t *testing.T) {
	simulate(t, 2, ttl, func(s *sim) {
		a := s.join()
		s.within(time.Second, "the whole limit", a.has(2))
		var wouldRefuse atomic.Int64
		defer a.Listen(func(e permitgate.CallEvent) {
			if e.DryRun && errors.Is(e.Err, ErrCutOff) {
				wouldRefuse.Add(1)
			}
		})()
		dry := permitgate.DryRun(a.Member)
		wantError(s, permitgate.Run(s.ctx, dry, permitgate.Request{}, func(ctx context.Context) error {
			if l := dry.Levels(); l.Active != 1 || l.SharedLimit != 2 || !l.DryRun {
				s.Errorf("levels are %+v", l)
			}
			a.set(faults{cut: true})
			time.Sleep(3 * s.ttl)
			return ctx.Err()
		}), nil)
		wantError(s, dry.Levels().Err, ErrCutOff)
		wantError(s, permitgate.Run(s.ctx, dry, permitgate.Request{}, func(ctx context.Context) error { return ctx.Err() }), nil)
		if wouldRefuse.Load() != 1 || a.Levels().Active != 0 {
			s.Errorf("%d would be refused, and levels are %+v", wouldRefuse.Load(), a.Levels())
		}

		dry.Enforce(true)
		_, err := dry.Enter(s.ctx, permitgate.Request{})
		wantError(s, err, ErrCutOff)
		a.set(faults{})
	})
}
