package semaphore_test

import (
	"context"
	"sync"
	"testing"

	"github.com/permitgate/permitgate/semaphore"
)

// An interrupted context runs a function right after its first check.
type interrupted struct {
	context.Context
	after func()
}

func (c interrupted) Err() error {
	defer c.after()
	return c.Context.Err()
}

// This is how a failing worker stops a loop that starts one worker per unit.
func TestUnitsReleasedAfterACancellationAreNeverAcquiredUnderIt(t *testing.T) {
	s := semaphore.NewWeighted(1)
	if !s.TryAcquire(1) {
		t.Fatal("a new semaphore refused")
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	failWorker := sync.OnceFunc(func() {
		cancel()
		s.Release(1)
	})

	if err := s.Acquire(interrupted{ctx, failWorker}, 1); err != context.Canceled {
		t.Errorf("Acquire returned %v, want %v", err, context.Canceled)
	}
	if !s.TryAcquire(1) {
		t.Error("the unit did not come back")
	}
}
