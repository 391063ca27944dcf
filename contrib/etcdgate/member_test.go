package etcdgate

import (
	"context"
	"errors"
	"io"
	"log"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/permitgate/permitgate"
)

func TestBadArgumentsAreNamedBeforeEtcdIsAsked(t *testing.T) {
	client := clientv3.NewCtxClient(t.Context()) // any call on it panics
	closed := clientv3.NewCtxClient(t.Context())
	_ = closed.Close()
	for want, c := range map[string]struct {
		client *clientv3.Client
		name   string
		limit  int64
		option Option
	}{
		"client is nil":            {nil, "db", 1, WithTracking()},
		"client is closed":         {closed, "db", 1, WithTracking()},
		"name is empty":            {client, "", 1, WithTracking()},
		"limit must be at least 1": {client, "db", 0, WithTracking()},
		"option 1 is nil":          {client, "db", 1, nil},
		"got 0s":                   {client, "db", 1, WithTTL(0)},
		"got 100000h":              {client, "db", 1, WithTTL(100_000 * time.Hour)},
		"WithFallbackShare":        {client, "db", 1, WithFallbackShare(0)},
		"WithOnShare":              {client, "db", 1, WithOnShare(nil)},
		"WithQueueCapacity":        {client, "db", 1, WithGate(permitgate.WithQueueCapacity(-1))},
	} {
		m, err := Join(t.Context(), c.client, c.name, c.limit, c.option)
		if m != nil || !errors.Is(err, permitgate.ErrInvalidConfig) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an invalid config with %q", err, want)
		}
	}
}

// Members of different releases must find the same keys, so these never change.
func TestNamesAreEscapedAsDocumented(t *testing.T) {
	for name, want := range map[string]string{
		"Az09-._~$&+:=@": "Az09-._~$&+:=@",
		"a/b%2F":         "a%2Fb%252F",
		" é\x00\xff":     "%20%C3%A9%00%FF",
		`!"#'()*,;<>?`:   "%21%22%23%27%28%29%2A%2C%3B%3C%3E%3F",
		"[\\]^`{|}":      "%5B%5C%5D%5E%60%7B%7C%7D",
	} {
		if got := stemOf(name); got != "/permitgate/"+want {
			t.Errorf("%q is stored below %q", name, got)
		}
	}
}

func TestInitialTokensHaveNoEffect(t *testing.T) {
	for _, tokens := range []int64{0, 3} {
		simulate(t, 6, ttl, func(s *sim) {
			if got := s.join(WithGate(permitgate.WithInitialTokens(tokens))).Snapshot(); got.Available != 6 {
				s.Fatalf("the member is at %+v", got)
			}
		})
	}
}

func TestAJoinThatIsCutOffAtAnyPointGivesUpAndLeavesNothing(t *testing.T) {
	// Its three calls take at least 2 ms each.
	for heard := time.Duration(0); heard < 5*ms; heard += ms / 2 {
		simulate(t, 6, ttl, func(s *sim) {
			l, start := s.newLink(), time.Now()
			time.AfterFunc(heard, func() { l.set(faults{cut: true}) })
			_, err := join(s.ctx, s.ctx, l, 6, nil)
			if wantError(s, err, context.DeadlineExceeded); time.Since(start) != giveUpAfter {
				s.Errorf("it took %v", time.Since(start))
			}
			l.set(faults{})
			time.Sleep(ttl)
			if keys := s.store.keyNames(); len(keys) > 1 {
				s.Errorf("keys are %v", keys)
			}
		})
	}
}

func TestJoinOutlastsAnElectionThatSwallowsOneOfItsCalls(t *testing.T) {
	for _, start := range []time.Duration{4 * ms, 6 * ms, 8 * ms} { // after its read
		simulate(t, 6, ttl, func(s *sim) {
			l, began := s.newLink(), time.Now()
			time.AfterFunc(start, func() { l.set(faults{cut: true}) })
			time.AfterFunc(1500*ms, func() { l.set(faults{}) })
			_, err := join(s.ctx, s.ctx, l, 6, []Option{WithTTL(time.Minute)})
			if wantError(s, err, nil); time.Since(began) > 3*time.Second {
				s.Errorf("it took %v", time.Since(began))
			}
		})
	}
}

func TestJoinWaitsAsLongAsItsDeadlineAllows(t *testing.T) {
	simulate(t, 6, ttl, func(s *sim) {
		ctx, cancel := context.WithTimeout(s.ctx, time.Minute)
		defer cancel()
		l := s.newLink()
		time.AfterFunc(4*ms, func() { l.set(faults{cut: true}) })
		time.AfterFunc(2*giveUpAfter, func() { l.set(faults{}) })
		_, err := join(ctx, s.ctx, l, 6, nil)
		wantError(s, err, nil)
	})
}

func TestSnapshotAndLevelsTellOfTheWholeLimit(t *testing.T) {
	simulate(t, 6, ttl, func(s *sim) {
		s.join()
		p := s.join()
		s.within(time.Second, "half", p.has(3))
		want := permitgate.Levels{Capacity: 3, SharedLimit: 6, QueueCapacity: permitgate.Unbounded, Reason: "plan"}
		if got := p.Snapshot(); got.Limit != 6 || got.Members != 2 || p.Levels() != want {
			s.Fatalf("the member is at %+v, with levels %+v", got, p.Levels())
		}
	})
}

func TestALoweredLimitTakesEffectAsHoldersFinish(t *testing.T) {
	simulate(t, 20, ttl, func(s *sim) {
		all := s.joinMany(2)
		for _, p := range all {
			p.load(20, 1, time.Second)
		}
		time.Sleep(3 * time.Second)
		wantError(s, all[0].SetLimit(s.ctx, 4), nil)
		if got := all[0].Snapshot(); got.Limit != 4 || got.Capacity != 2 || got.Active != 10 {
			s.Fatalf("on return the member is at %+v", got)
		}
		s.within(1300*ms, "4 held", func() bool { return s.held.Load() == 4 })
		s.within(2*time.Second, "claims that fit", func() bool { return s.ceiling.Load() == 4 })
		wantError(s, all[1].SetLimit(s.ctx, 30), nil)
		s.within(time.Second, "30 held", func() bool { return s.held.Load() == 30 })
		wantError(s, all[1].SetLimit(s.ctx, 0), permitgate.ErrInvalidConfig)
	})
}

func TestConcurrentChangesOfTheLimitAllSucceedAndMembersAgree(t *testing.T) {
	simulate(t, 20, ttl, func(s *sim) {
		all := s.joinMany(4)
		var setters sync.WaitGroup
		for i, p := range all {
			setters.Go(func() {
				if err := p.SetLimit(s.ctx, int64(i+1)); err != nil {
					s.Error(err)
				}
			})
		}
		setters.Wait()
		s.within(100*ms, "agreement", func() bool {
			limit := all[0].Snapshot().Limit
			return limit <= 4 && !slices.ContainsFunc(all, func(p *process) bool { return p.Snapshot().Limit != limit })
		})
	})
}

func TestACallerHeavierThanTheLimitIsRefusedAndObserved(t *testing.T) {
	simulate(t, 10, ttl, func(s *sim) {
		refusals := make(chan error, 10)
		observer := permitgate.Observer{OnRefuse: func(e permitgate.RefuseEvent) { refusals <- e.Err }}
		a, b := s.join(WithGate(permitgate.WithObserver(observer))), s.join()
		want := func(err, want error) {
			s.Helper()
			wantError(s, err, want)
			wantError(s, <-refusals, err)
		}
		want(a.work(s.ctx, 11, 0), permitgate.ErrTooHeavy)
		want(a.Screen(permitgate.Request{Weight: 11}), permitgate.ErrTooHeavy)
		want(a.work(s.ctx, 0, 0), permitgate.ErrInvalidWeight)

		b.start(10, 5*time.Second)
		time.Sleep(time.Second)
		heavy, light := a.start(7, 0), a.start(6, 0)
		wantError(s, b.SetLimit(s.ctx, 6), nil)
		want(<-heavy, permitgate.ErrShrunk)
		want(a.work(s.ctx, 7, 0), permitgate.ErrTooHeavy)
		wantError(s, <-light, nil)
		if a.roster.first != nil {
			s.Fatal("a call that has ended is still listed")
		}
	})
}

func TestAWaiterWhoseContextEndsGetsItsErrorAndNotItsCause(t *testing.T) {
	simulate(t, 1, ttl, func(s *sim) {
		p := s.join()
		p.start(1, forever)
		ctx, cancel := context.WithTimeoutCause(s.ctx, time.Second, errSimulated)
		defer cancel()
		if err := p.work(ctx, 1, 0); err != context.DeadlineExceeded {
			s.Fatalf("got %v", err)
		}
	})
}

func TestALeavingMembersShareReturnsWithinHalfASecondOfItsDrain(t *testing.T) {
	for name, callers := range map[string]int{"to an idle member": 0, "to a busy one": 10} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 6, ttl, func(s *sim) {
				a := s.join()
				a.start(2, time.Second)
				running, waiting := a.start(4, 3*ttl), a.start(1, 0)
				b := s.join()
				b.load(callers, 1, 200*ms)
				left := make(chan error)
				go func() { left <- a.Leave(s.ctx) }()
				wantError(s, <-waiting, permitgate.ErrClosed)
				s.within(3*time.Second, "the units freed so far", b.has(2))
				wantError(s, <-running, nil)
				s.within(500*ms, "the rest", b.has(6))
				wantError(s, <-left, nil)

				wantError(s, a.Leave(s.ctx), nil)
				wantError(s, a.work(s.ctx, 1, 0), permitgate.ErrClosed)
				wantError(s, a.SetLimit(s.ctx, 1), permitgate.ErrClosed)
				if l := a.Levels(); l.Capacity != 0 || l.Reason != "left" {
					s.Fatalf("levels are %+v", l)
				}
			})
		})
	}
}

func TestLeavingGoesOnAfterItsContextEnds(t *testing.T) {
	simulate(t, 6, ttl, func(s *sim) {
		a := s.join()
		running := a.start(6, 2*ttl)
		b := s.join()
		b.load(6, 1, 200*ms)
		ctx, cancel := context.WithTimeout(s.ctx, time.Second)
		defer cancel()
		wantError(s, a.Leave(ctx), context.DeadlineExceeded)
		wantError(s, <-running, nil)
		s.within(500*ms, "the share", b.has(6))
		wantError(s, a.Leave(ctx), nil)
	})
}

func TestLeaveOutlastsAShortOutageAndGivesUpInALongOne(t *testing.T) {
	for outage, want := range map[time.Duration]error{ttl / 3: nil, 5 * ttl: ErrCutOff} {
		simulate(t, 6, ttl, func(s *sim) {
			p, start := s.join(), time.Now()
			p.set(faults{cut: true})
			time.AfterFunc(outage, func() { p.set(faults{}) })
			if wantError(s, p.Leave(s.ctx), want); time.Since(start) > ttl {
				s.Fatalf("it took %v", time.Since(start))
			}
		})
	}
}

func TestClosingTheClientEndsTheMember(t *testing.T) {
	simulate(t, 1, ttl, func(s *sim) {
		p := s.join()
		running, waiting := p.start(1, forever), p.start(1, 0)
		p.kill()
		wantError(s, <-running, context.Canceled)
		wantError(s, <-waiting, permitgate.ErrClosed)
		wantError(s, p.Leave(s.ctx), ErrCutOff)
	})
}

func TestNoCallbackCanStopTheMember(t *testing.T) {
	log.SetOutput(io.Discard)
	defer log.SetOutput(os.Stderr)
	for name, misbehave := range map[string]func(*process){
		"blocks": func(*process) { time.Sleep(2 * ttl) },
		"panics": func(*process) { panic("in the callback") },
		"exits":  func(*process) { runtime.Goexit() },
		"calls the member": func(p *process) {
			_ = p.SetLimit(p.sim.ctx, 6)
			_ = p.work(p.sim.ctx, 1, 0)
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 6, ttl, func(s *sim) {
				var p *process
				joined, shares := make(chan struct{}), make(chan int64, 100)
				p = s.join(WithOnShare(func(share int64) {
					<-joined
					shares <- share
					misbehave(p)
				}))
				close(joined)
				want := func(share int64) {
					s.Helper()
					if got := <-shares; got != share {
						s.Fatalf("told of %d, want %d", got, share)
					}
				}
				want(6)
				s.within(time.Second, "half", s.join().has(3))
				want(3)
				wantError(s, p.Leave(s.ctx), nil)
				want(0)
				time.Sleep(2 * ttl)
			})
		})
	}
}

func TestACallbackMayLeave(t *testing.T) {
	simulate(t, 6, ttl, func(s *sim) {
		self, left := make(chan *process, 1), make(chan error)
		self <- s.join(WithOnShare(func(share int64) {
			if share > 0 {
				left <- (<-self).Leave(s.ctx)
			}
		}))
		wantError(s, <-left, nil)
	})
}

func TestDoReleasesOnAPanic(t *testing.T) {
	simulate(t, 1, ttl, func(s *sim) {
		p := s.join()
		defer func() {
			if recover() == nil || p.Snapshot().Active != 0 {
				s.Errorf("the member is at %+v", p.Snapshot())
			}
		}()
		_ = p.Do(s.ctx, func(context.Context) error { panic("in the work") })
	})
}

func TestHoldersAreListedAndLongHoldsReported(t *testing.T) {
	simulate(t, 6, ttl, func(s *sim) {
		long := make(chan permitgate.Holder)
		p := s.join(WithTracking(), WithLongHold(time.Second, func(h permitgate.Holder) { long <- h }))
		_, permit, err := permitgate.Acquire(s.ctx, p, permitgate.Request{Weight: 2, Key: "tenant"})
		wantError(s, err, nil)
		if h, all := <-long, p.Holders(); h.Weight != 2 || len(all) != 1 || all[0].Key != "tenant" {
			s.Fatalf("reported %v, and listed %v", h, all)
		}
		if permit.Release(); len(p.Holders()) != 0 {
			s.Fatalf("listed %v after the release", p.Holders())
		}
	})
}

func TestSheddingSizesItsQueueByTheNumberInJoin(t *testing.T) {
	simulate(t, 100, ttl, func(s *sim) {
		if got := s.join(WithGate(permitgate.WithShedding())).Snapshot().QueueCapacity; got != 6400 {
			s.Fatalf("the queue holds %d", got)
		}
	})
}
