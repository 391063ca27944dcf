package proptest_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/proptest"
)

// slots is the limiter to check: a buffered channel.
type slots chan struct{}

func (s slots) acquire(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case s <- struct{}{}:
		return nil
	default:
	}
	select {
	case s <- struct{}{}:
		if ctx.Err() == nil {
			return nil
		}
		s.release() // the grant lost to the cancellation
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (s slots) try() bool {
	select {
	case s <- struct{}{}:
		return true
	default:
		return false
	}
}

func (s slots) release() { <-s }

// It has no weights, options or snapshots, so those stay switched off.
var subject = proptest.Subject{
	New: func(c proptest.Config) (proptest.Gate, error) {
		s := make(slots, c.Capacity)
		return proptest.Gate{
			Acquire: func(ctx context.Context, _ int64) (func(), error) {
				if err := s.acquire(ctx); err != nil {
					return nil, err
				}
				return s.release, nil
			},
			TryAcquire: func(int64) (func(), error) {
				if !s.try() {
					return nil, permitgate.ErrUnavailable
				}
				return s.release, nil
			},
		}, nil
	},
}

func TestSlotsFollowTheRules(t *testing.T) { proptest.Check(t, subject) }

func TestACancelledWaiterLeavesItsTurnToTheNext(t *testing.T) {
	proptest.Replay(t, subject, `
		new 1 bypass=0
		acquire #1 1
		acquire #2 1
		acquire #3 1
		cancel #2
		release #1 // wakes #3`)
}

// The tests above check a limiter through its adapter. This is what the adapter
// does for them.
func Example() {
	gate, _ := subject.New(proptest.Config{Capacity: 1})
	release, _ := gate.Acquire(context.Background(), 1)
	_, err := gate.TryAcquire(1)
	release()
	fmt.Println(err == permitgate.ErrUnavailable)
	// Output: true
}
