package etcdgate

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/contrib/etcdgate/internal/protocol"
)

const ms = time.Millisecond

// A sim is real members on a simulated store, in virtual time. It fails its test
// if their work ever holds more than the limit.
type sim struct {
	*testing.T
	ctx   context.Context
	store *simStore
	limit int64
	ttl   time.Duration
	seed  uint64
	// stopping is how long work takes to stop once its member has cancelled it.
	stopping time.Duration

	links   atomic.Uint64
	held    atomic.Int64
	ceiling atomic.Int64 // the limit; after a cut, the old one until the claims fit the new
	lenient atomic.Bool  // the test is about a case in which the limit does not hold
	running sync.WaitGroup
}

func simulate(t *testing.T, limit int64, ttl time.Duration, test func(*sim)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		s := newSim(ctx, t, limit, ttl)
		defer s.running.Wait()
		defer cancel()
		test(s)
	})
}

func newSim(ctx context.Context, t *testing.T, limit int64, ttl time.Duration) *sim {
	s := &sim{T: t, ctx: ctx, store: newSimStore(), limit: limit, ttl: ttl}
	s.ceiling.Store(limit)
	s.store.onChange = func() {
		if limit, claimed := s.store.totals(); limit > 0 && (limit > s.ceiling.Load() || claimed <= limit) {
			s.ceiling.Store(limit)
		}
	}
	return s
}

// A process is a member, with the means to break it.
type process struct {
	*Member
	*link
	sim  *sim
	kill context.CancelFunc // it says nothing more to the store

	admitted, cancelled atomic.Int64
}

func (s *sim) newLink() *link {
	return &link{store: s.store, life: s.ctx, random: rand.New(rand.NewPCG(s.seed, s.links.Add(1)))}
}

func (s *sim) tryJoin(opts ...Option) (*process, error) {
	l := s.newLink()
	life, kill := context.WithCancel(s.ctx)
	m, err := join(s.ctx, life, l, s.limit, append([]Option{WithTTL(s.ttl)}, opts...))
	return &process{Member: m, link: l, sim: s, kill: kill}, err
}

func (s *sim) join(opts ...Option) *process {
	s.Helper()
	p, err := s.tryJoin(opts...)
	if err != nil {
		s.Fatal(err)
	}
	return p
}

// joinWith joins with another number, as do all later members.
func (s *sim) joinWith(limit int64) *process {
	s.Helper()
	s.limit = limit
	return s.join()
}

// slowestStop is as long as work may take to stop, less the tick in which its member notices.
func (s *sim) slowestStop() time.Duration { return s.ttl/4 - protocol.Tick - ms }

// restoring restores a backup. The limit is judged leniently for one TTL from then.
func (s *sim) restoring(restore func(bump int64), bump int64) {
	s.lenient.Store(true)
	restore(bump)
	time.Sleep(s.ttl)
	synctest.Wait()
	s.lenient.Store(false)
}

// checkBooks is stricter than a count of the work: the limit has to cover all that
// the gates would admit, whether or not anybody asks.
func (s *sim) checkBooks(all ...*process) {
	s.Helper()
	synctest.Wait()
	var open int64
	for _, p := range all {
		got := p.Snapshot()
		open += max(got.Capacity, got.Active)
	}
	if limit := s.ceiling.Load(); open > limit {
		s.Fatalf("%d units are held or on offer, over the limit of %d; the store has\n%s", open, limit, s.store)
	}
}

func (s *sim) joinMany(n int, opts ...Option) []*process {
	s.Helper()
	all := make([]*process, n)
	for i := range all {
		all[i] = s.join(opts...)
	}
	return all
}

// within fails unless the condition comes true in that time.
func (s *sim) within(d time.Duration, what string, condition func() bool) {
	s.Helper()
	for start := time.Now(); ; time.Sleep(max(5*ms, d/200)) {
		if synctest.Wait(); condition() {
			return
		}
		if time.Since(start) >= d {
			s.Fatalf("not within %v: %s; the store has\n%s", d, what, s.store)
		}
	}
}

// use returns how much of the limit the processes use over the next d.
func (s *sim) use(d time.Duration, all ...*process) float64 {
	var sum, samples int64
	for start := time.Now(); time.Since(start) < d; samples++ {
		time.Sleep(23 * ms)
		synctest.Wait()
		for _, p := range all {
			sum += p.Snapshot().Active
		}
	}
	return float64(sum) / float64(samples) / float64(s.limit)
}

const forever = 1000 * time.Hour

// work makes one call, which holds its units for that long unless it is cancelled.
func (p *process) work(ctx context.Context, weight int64, hold time.Duration) error {
	return p.DoN(ctx, weight, func(ctx context.Context) error {
		s := p.sim
		p.admitted.Add(1)
		defer s.held.Add(-weight)
		if held, limit := s.held.Add(weight), s.ceiling.Load(); held > limit && !s.lenient.Load() {
			s.Errorf("%d units are held, over the limit of %d", held, limit)
		}
		if !sleep(ctx, hold) && errors.Is(context.Cause(ctx), ErrCutOff) {
			p.cancelled.Add(1)
			sleep(s.ctx, s.stopping)
		}
		return ctx.Err()
	})
}

// start makes one call in the background.
func (p *process) start(weight int64, hold time.Duration) <-chan error {
	result := make(chan error, 1)
	p.sim.running.Go(func() { result <- p.work(p.sim.ctx, weight, hold) })
	synctest.Wait()
	return result
}

// load runs callers in a loop. After stop their waits end, and their work with it.
func (p *process) load(callers int, weight int64, hold time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(p.sim.ctx)
	for i := range callers {
		p.sim.running.Go(func() {
			for ctx.Err() == nil {
				// Holds differ a little, so that they drift apart.
				err := p.work(ctx, weight, hold+hold*time.Duration(i%16)/64)
				if errors.Is(err, permitgate.ErrClosed) {
					return
				}
				if err != nil {
					sleep(ctx, 10*ms)
				}
			}
		})
	}
	return cancel
}

func (p *process) share() int64 { return p.Snapshot().Capacity }

func (p *process) has(share int64) func() bool { return func() bool { return p.share() == share } }

// pause stops the driver, as if the process were frozen but for its callers.
func (p *process) pause(d time.Duration) {
	p.inbox <- func() { sleep(p.sim.ctx, d) }
}

func wantError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}
