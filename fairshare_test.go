package permitgate_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
)

// A fairLine is a full gate with fair shares, and the order in which it serves its waiters.
type fairLine struct {
	*permitgate.Gate
	holder  *permitgate.Permit
	callers sync.WaitGroup
	served  []string
}

func newFairLine(t *testing.T, shareOf func(string) int64, opts ...permitgate.Option) *fairLine {
	g, err := permitgate.New(1, append(opts, permitgate.WithFairShare(shareOf))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.Close)
	holder, _ := g.TryAcquire()
	return &fairLine{Gate: g, holder: holder}
}

func (l *fairLine) queue(r permitgate.Request, callers int) {
	for range callers {
		l.callers.Go(func() {
			_ = permitgate.Run(context.Background(), l, r, func(context.Context) error {
				l.served = append(l.served, r.Key)
				return nil
			})
		})
		synctest.Wait()
	}
}

func (l *fairLine) serve() string {
	l.holder.Release()
	l.callers.Wait()
	return strings.Join(l.served, "")
}

func TestKeysTakeTurnsByTheirSharesWithinAPriority(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newFairLine(t, func(key string) int64 { return map[string]int64{"a": 4, "b": 2}[key] })
		for _, key := range []string{"c", "b", "a"} {
			l.queue(permitgate.Request{Key: key}, 8)
		}
		l.queue(permitgate.Request{Key: "!", Priority: permitgate.PriorityHigh}, 1)
		order := l.serve()
		if start := order[:15]; order[0] != '!' || strings.Count(start, "a") != 8 || strings.Count(start, "b") != 4 {
			t.Errorf("the order is %s", order)
		}
	})
}

func TestNoisyKeysLeavePlacesInABoundedQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newFairLine(t, nil, permitgate.WithQueueCapacity(16))
		l.queue(permitgate.Request{Key: "a"}, 20)
		l.queue(permitgate.Request{Key: "b"}, 20)
		if err := l.Screen(permitgate.Request{Key: "a"}); !errors.Is(err, permitgate.ErrQueueFull) {
			t.Errorf("Screen gives %v", err)
		}
		l.queue(permitgate.Request{Key: "q"}, 2)
		l.queue(permitgate.Request{Key: "a", Priority: permitgate.PriorityHigh}, 1)
		l.queue(permitgate.Request{}, 2)
		if pending := l.Pending(); pending != 16 {
			t.Errorf("%d wait", pending)
		}
		if order := l.serve(); strings.Count(order, "a") != 9 || strings.Count(order, "b") != 4 || strings.Count(order, "q") != 2 {
			t.Errorf("the order is %s", order)
		}
	})
}

func TestATryDoesNotWaitItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if _, err := newFairLine(t, nil).TryAcquire(); !errors.Is(err, permitgate.ErrUnavailable) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAGateWithFairShareStillShedsAndSparesAQuietKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, _ := permitgate.New(2, permitgate.WithFairShare(nil), permitgate.WithShedding())
		var callers sync.WaitGroup
		var mu sync.Mutex
		shed := map[string]int{}
		for i := range 2000 {
			key := "noisy"
			if i%20 == 0 {
				key = "quiet"
			}
			callers.Go(func() {
				err := permitgate.Run(t.Context(), g, permitgate.Request{Key: key}, func(context.Context) error {
					time.Sleep(10 * time.Millisecond)
					return nil
				})
				if errors.Is(err, permitgate.ErrShed) {
					mu.Lock()
					defer mu.Unlock()
					shed[key]++
				}
			})
			time.Sleep(2 * time.Millisecond)
		}
		if callers.Wait(); shed["noisy"] < 1000 || shed["quiet"] > 0 {
			t.Errorf("it shed %v", shed)
		}
	})
}

func TestWorkAtAHigherPriorityDoesNotPutAQuietKeyBehindANoisyOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newFairLine(t, nil)
		l.queue(permitgate.Request{Key: "a"}, 20)
		for range 20 {
			next := make(chan *permitgate.Permit)
			go func() {
				_, permit, _ := permitgate.Acquire(t.Context(), l, permitgate.Request{Key: "!", Priority: permitgate.PriorityHigh})
				next <- permit
			}()
			synctest.Wait()
			l.holder.Release()
			l.holder = <-next
		}
		l.queue(permitgate.Request{Key: "q"}, 1)
		if order := l.serve(); strings.Index(order, "q") != 1 {
			t.Errorf("the order is %s", order)
		}
	})
}
