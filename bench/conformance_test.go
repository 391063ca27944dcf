package bench

import (
	"context"
	"flag"
	"testing"

	"go.uber.org/goleak"
	"golang.org/x/sync/semaphore"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/proptest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// The semaphore has weights and nothing else, and serves in strict order. That
// it passes also checks the model against code from outside this project.
func TestXSyncSemaphoreIsAStrictFIFOGate(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		if err := seed.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	proptest.Check(t, proptest.Subject{
		Weights: true,
		New: func(c proptest.Config) (proptest.Gate, error) {
			sem := semaphore.NewWeighted(c.Capacity)
			return proptest.Gate{
				Acquire: func(ctx context.Context, weight int64) (func(), error) {
					if err := sem.Acquire(ctx, weight); err != nil {
						return nil, err
					}
					return func() { sem.Release(weight) }, nil
				},
				TryAcquire: func(weight int64) (func(), error) {
					if !sem.TryAcquire(weight) {
						return nil, permitgate.ErrUnavailable
					}
					return func() { sem.Release(weight) }, nil
				},
			}, nil
		},
	})
}
