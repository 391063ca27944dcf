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

// In your own package, this is a Test function.
func checkSlots(t *testing.T) { proptest.Check(t, subject) }

// An adapter for a limiter made of a channel. Check drives it as below, with
// thousands of calls.
func Example() {
	gate, _ := subject.New(proptest.Config{Capacity: 1})
	release, _ := gate.Acquire(context.Background(), 1)
	_, err := gate.TryAcquire(1)
	release()
	fmt.Println(err == permitgate.ErrUnavailable)
	// Output: true
}
