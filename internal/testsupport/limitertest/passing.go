package limitertest

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
)

// Passing holds a limiter on its default settings to rule 21. run calls its argument in
// a synctest bubble, with an idle limiter of that capacity.
func Passing(t *testing.T, capacity int64, holds []time.Duration, run func(*testing.T, func(permitgate.Limiter))) {
	for _, hold := range holds {
		for _, workers := range []int{2, 2 * int(capacity)} { // with units to spare, and in a crowd
			name := fmt.Sprintf("%d workers hold for %v", workers, hold)
			t.Run("AHeavyWaiterIsServedInTheEnd/"+name, func(t *testing.T) {
				run(t, func(l permitgate.Limiter) { wantHeavyServed(t, l, capacity, workers, hold) })
			})
			t.Run("LightCallersGoOnBesideALongHolder/"+name, func(t *testing.T) {
				run(t, func(l permitgate.Limiter) { wantLightUnharmed(t, l, capacity, workers, hold) })
			})
		}
	}
}

// InBubbles is the run of [Passing] for a limiter that needs nothing else.
func InBubbles[L permitgate.Limiter](build func() (L, error)) func(*testing.T, func(permitgate.Limiter)) {
	return func(t *testing.T, test func(permitgate.Limiter)) {
		synctest.Test(t, func(t *testing.T) {
			l, err := build()
			if err != nil {
				t.Fatal(err)
			}
			test(l)
		})
	}
}

func wantHeavyServed(t *testing.T, l permitgate.Limiter, capacity int64, workers int, hold time.Duration) {
	served, stop := lightLoad(l, workers, hold)
	defer stop()
	time.Sleep(2 * hold)
	ctx, cancel := context.WithTimeout(context.Background(), 200*hold)
	defer cancel()
	before := served.Load()
	if err := runHeavy(ctx, l, capacity); err != nil || served.Load()-before < 16 {
		t.Errorf("the heavy call ended with %v, and was passed %d times", err, served.Load()-before)
	}
}

// wantLightUnharmed looks at every instant, since the loss is greatest just as the
// limiter gives up gathering.
func wantLightUnharmed(t *testing.T, l permitgate.Limiter, capacity int64, workers int, hold time.Duration) {
	_, long, err := permitgate.Acquire(context.Background(), l, weighing(1))
	if err != nil {
		t.Error(err)
		return
	}
	served, stop := lightLoad(l, workers, hold)
	defer stop()
	const span = 500
	time.Sleep(50 * hold)
	atFirst := served.Load()
	time.Sleep(50 * hold)
	before, heavy := served.Load(), make(chan error, 1)
	perHold := float64(before-atFirst) / 50

	ctx, cancel := context.WithTimeout(context.Background(), 3*span*hold)
	defer cancel()
	go func() { heavy <- runHeavy(ctx, l, capacity) }()
	for holds := 1; holds <= span; holds++ {
		time.Sleep(hold)
		if kept := float64(served.Load()-before) / (perHold * float64(holds)); holds > 30 && kept < 0.9 {
			t.Errorf("over %d holds, light callers kept %.2f of their throughput", holds, kept)
			break
		}
	}
	long.Release()
	if err := <-heavy; err != nil {
		t.Errorf("after the long holder had gone, the heavy call ended with %v", err)
	}
}

// runHeavy asks again if it is shed. Rule 18 spares it only once it has been passed, and
// whether a newer caller takes the first place before that is a matter of chance.
func runHeavy(ctx context.Context, l permitgate.Limiter, weight int64) (err error) {
	for {
		err = permitgate.Run(ctx, l, weighing(weight), func(context.Context) error { return nil })
		if !errors.Is(err, permitgate.ErrShed) {
			return err
		}
	}
}

// lightLoad keeps that many callers of one unit going, out of step, so that the limiter
// is never idle by chance.
func lightLoad(l permitgate.Limiter, workers int, hold time.Duration) (served *atomic.Int64, stop func()) {
	served = new(atomic.Int64)
	ctx, cancel := context.WithCancel(context.Background())
	var done sync.WaitGroup
	for i := range workers {
		done.Go(func() {
			for time.Sleep(hold * time.Duration(i) / time.Duration(workers)); ctx.Err() == nil; {
				if permitgate.Run(ctx, l, weighing(1), func(context.Context) error { time.Sleep(hold); return nil }) == nil {
					served.Add(1)
				} else {
					time.Sleep(hold / 4)
				}
			}
		})
	}
	return served, func() {
		cancel()
		done.Wait()
	}
}
