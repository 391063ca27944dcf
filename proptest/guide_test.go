package proptest_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/proptest"
)

// docs/guide/testing.md quotes these tests.

func TestASlowBackendShedsLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate, _ := permitgate.New(1, permitgate.WithMaxWait(time.Minute))
		permit, _ := gate.TryAcquire()
		defer permit.Release()

		result := make(chan error)
		go func() { result <- gate.Do(t.Context(), func(context.Context) error { return nil }) }()
		synctest.Wait()
		if gate.Pending() != 1 {
			t.Error("the second caller is not waiting")
		}
		if err := <-result; !errors.Is(err, permitgate.ErrWaitTimeout) {
			t.Errorf("got %v", err)
		}
	})
}

func adapt(l permitgate.Limiter) proptest.Gate {
	enter := func(ctx context.Context, r permitgate.Request) (func(), error) {
		_, permit, err := permitgate.Acquire(ctx, l, r)
		if err != nil {
			return nil, err
		}
		return permit.Release, nil
	}
	return proptest.Gate{
		Enter: enter,
		Acquire: func(ctx context.Context, weight int64) (func(), error) {
			return enter(ctx, permitgate.Request{Weight: weight})
		},
	}
}

func TestAnAdaptedLimiterServesTheHigherPriorityFirst(t *testing.T) {
	proptest.Replay(t, proptest.Subject{Bypass: true, New: func(c proptest.Config) (proptest.Gate, error) {
		gate, err := permitgate.New(c.Capacity)
		return adapt(gate), err
	}}, `
		new 1
		acquire #1 1
		acquire #2 1
		acquire #3 1 p=64
		release #1 // wakes #3`)
}
