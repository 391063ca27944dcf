package etcdgate

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/permitgate/permitgate"
)

// tenant runs callers of one key in a loop, and counts the calls that are served.
func (p *process) tenant(key string, callers int) *atomic.Int64 {
	served := new(atomic.Int64)
	for range callers {
		p.sim.running.Go(func() {
			for p.sim.ctx.Err() == nil {
				_ = permitgate.Run(p.sim.ctx, p.Member, permitgate.Request{Key: key}, func(ctx context.Context) error {
					served.Add(1)
					sleep(ctx, 50*ms)
					return nil
				})
				sleep(p.sim.ctx, ms)
			}
		})
	}
	return served
}

func TestAMemberDividesItsShareFairlyAmongKeysAsThatShareMoves(t *testing.T) {
	simulate(t, 24, ttl, func(s *sim) {
		p := s.join(WithFairShare(func(key string) int64 { return map[string]int64{"gold": 2}[key] }))
		noisy, gold, quiet := p.tenant("noisy", 200), p.tenant("gold", 60), p.tenant("quiet", 1)
		for _, share := range []int64{24, 12} {
			s.within(time.Second, "its share", p.has(share))
			noisy.Store(0)
			gold.Store(0)
			quiet.Store(0)
			time.Sleep(5 * time.Second)
			// The quiet tenant waits for one release each time, and not for 200 callers.
			if ratio := float64(gold.Load()) / float64(noisy.Load()); ratio < 1.9 || ratio > 2.1 || quiet.Load() < 45 {
				s.Errorf("at a share of %d, noisy had %d calls, gold %d and quiet %d", share, noisy.Load(), gold.Load(), quiet.Load())
			}
			s.join().load(50, 1, 50*ms)
		}
	})
}
