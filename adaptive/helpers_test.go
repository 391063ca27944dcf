package adaptive_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/adaptive"
)

// What every limiter promises is checked in internal/testsupport/limitertest, and goodput under
// open load in bench/overload.

const hold = 10 * time.Millisecond

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newLimiter(t *testing.T, opts ...adaptive.Option) *adaptive.Limiter {
	t.Helper()
	l, err := adaptive.New(opts...)
	wantError(t, err, nil)
	return l
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func wantLimit(t *testing.T, l *adaptive.Limiter, least, most int64) {
	t.Helper()
	if s := l.Snapshot(); s.Limit < least || s.Limit > most {
		t.Fatalf("got %+v, want a limit from %d to %d", s, least, most)
	}
}

// wantUsualLimit judges the median of many readings, since at any one moment a
// probe may be under way, and the order of goroutines decides when.
func wantUsualLimit(t *testing.T, l *adaptive.Limiter, every time.Duration, least, most int64) {
	t.Helper()
	limits := make([]int64, 50)
	for i := range limits {
		time.Sleep(every)
		limits[i] = l.Snapshot().Limit
	}
	if usual := slices.Sorted(slices.Values(limits))[len(limits)/2]; usual < least || usual > most {
		t.Fatalf("got the limits %v, want most of them from %d to %d", limits, least, most)
	}
}

func take(t *testing.T, l *adaptive.Limiter, weight int64) *permitgate.Permit {
	t.Helper()
	_, permit, err := permitgate.Acquire(t.Context(), l, permitgate.Request{Weight: weight})
	wantError(t, err, nil)
	return permit
}

// start makes a call that lasts one hold, and returns once it runs or waits.
func start(ctx context.Context, l *adaptive.Limiter, r permitgate.Request) <-chan error {
	done := make(chan error, 1)
	go func() { done <- permitgate.Run(ctx, l, r, lasting(nil)) }()
	synctest.Wait()
	return done
}

func lasting(result error) func(context.Context) error {
	return func(context.Context) error {
		time.Sleep(hold)
		return result
	}
}

// A backend slows down in proportion, once it has more calls than workers.
type backend struct{ workers, calls atomic.Int64 }

func newBackend(workers int64) *backend {
	b := new(backend)
	b.workers.Store(workers)
	return b
}

func (b *backend) serve(ctx context.Context) error {
	defer b.calls.Add(-1)
	time.Sleep(hold * time.Duration(max(b.calls.Add(1), b.workers.Load())) / time.Duration(b.workers.Load()))
	return ctx.Err()
}

// crowd has that many clients call again and again, until stop is called. It
// spreads them out in time, and they pause after a failure.
func crowd(clients int, call func() error) (stop func()) {
	var stopped atomic.Bool
	var wg sync.WaitGroup
	for i := range clients {
		wg.Go(func() {
			time.Sleep(hold * time.Duration(i) / time.Duration(clients))
			for !stopped.Load() {
				if call() != nil {
					time.Sleep(hold)
				}
			}
		})
	}
	return func() {
		stopped.Store(true)
		wg.Wait()
	}
}

func press(l *adaptive.Limiter, clients int, work func(context.Context) error) (stop func()) {
	return crowd(clients, func() error { return l.Do(context.Background(), work) })
}
