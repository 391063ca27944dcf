package twopc_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/permitgate/permitgate/twopc"
)

// The guide's recipe, which guide_test.go runs and compares with the page.

type coordinator interface {
	Prepare(ctx context.Context, id string) error
	// Finish logs a commit and carries it out, or rolls back. It returns nil once
	// every participant is resolved, and can be repeated.
	Finish(ctx context.Context, id string, commit bool) error
}

var errInDoubt = errors.New("transaction may yet commit")

func run(ctx context.Context, budget *twopc.Budget, c coordinator, id string) error {
	if err := budget.Admit(id); errors.Is(err, twopc.ErrDuplicateID) {
		return fmt.Errorf("%w: %w", errInDoubt, err) // an earlier call has not finished
	} else if err != nil {
		return err // it matches permitgate.ErrOverloaded: take a degraded path
	}
	commit, done := make(chan bool, 1), make(chan struct{})
	defer close(commit) // reads as false, so an error or a panic rolls back

	go func() { // the slot is this goroutine's, however long the caller stays
		finish(context.WithoutCancel(ctx), c, id, <-commit)
		budget.Release(id)
		close(done)
	}()

	if err := c.Prepare(ctx, id); err != nil { // one that fails may still have prepared
		return err
	}
	commit <- true
	select {
	case <-done:
		return nil
	case <-ctx.Done(): // its error is not wrapped, because nothing was cancelled
		return fmt.Errorf("%w: %q", errInDoubt, id)
	}
}

func finish(ctx context.Context, c coordinator, id string, commit bool) {
	for ; ; time.Sleep(time.Second) {
		try, cancel := context.WithTimeout(ctx, 5*time.Second)
		err := c.Finish(try, id, commit)
		cancel()
		if err == nil {
			return
		}
	}
}
