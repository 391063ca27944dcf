package twopc_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// scripted is a coordinator whose first tries at Finish get no answer.
type scripted struct {
	prepare  func() error
	silences int
	finishes []bool
}

func (s *scripted) Prepare(context.Context, string) error { return s.prepare() }

func (s *scripted) Finish(ctx context.Context, _ string, commit bool) error {
	if s.finishes = append(s.finishes, commit); len(s.finishes) <= s.silences {
		<-ctx.Done()
	}
	return ctx.Err()
}

func (s *scripted) wantFinishes(t *testing.T, want ...bool) {
	t.Helper()
	time.Sleep(time.Minute)
	synctest.Wait()
	if !slices.Equal(s.finishes, want) {
		t.Errorf("Finish was called with %v, want %v", s.finishes, want)
	}
}

func TestTheGuideShowsTheRecipeThatIsTested(t *testing.T) {
	page, pageErr := os.ReadFile("../docs/guide/two-phase-commit.md")
	source, sourceErr := os.ReadFile("recipe_test.go")
	if err := errors.Join(pageErr, sourceErr); err != nil {
		t.Fatal(err)
	}
	_, recipe, found := strings.Cut(string(source), "the page.\n\n")
	if !found || !strings.Contains(string(page), "```go\n"+recipe+"```") {
		t.Error("the guide's recipe differs from recipe_test.go")
	}
}

func TestTheRecipeRollsBackAndReleasesAfterAnErrorOrAPanicInPhaseOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(t, 2)
		cancelled := &scripted{prepare: func() error { return context.Canceled }}
		if err := run(t.Context(), b, cancelled, "a"); !errors.Is(err, context.Canceled) || errors.Is(err, errInDoubt) {
			t.Errorf("got %v, want a clean cancellation", err)
		}
		panicked := &scripted{prepare: func() error { panic("prepare") }}
		if got := panicOf(func() { _ = run(t.Context(), b, panicked, "b") }); got != "prepare" {
			t.Errorf("recovered %v", got)
		}
		cancelled.wantFinishes(t, false)
		panicked.wantFinishes(t, false)
		wantState(t, b, 2, 0)
	})
}

func TestTheRecipeTriesAgainWhenAParticipantIsSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, c := newBudget(t, 1), &scripted{prepare: func() error { return nil }, silences: 2}
		if err := run(t.Context(), b, c, "a"); err != nil {
			t.Error(err)
		}
		wantState(t, b, 1, 0)
		c.wantFinishes(t, true, true, true)
	})
}

func TestTheRecipeTellsDoubtFromCancellationAndStillCommits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		b, c := newBudget(t, 1), &scripted{prepare: func() error { cancel(); return nil }, silences: 1}
		for _, ctx := range []context.Context{ctx, t.Context()} { // the second is a resend
			if err := run(ctx, b, c, "a"); !errors.Is(err, errInDoubt) || errors.Is(err, context.Canceled) {
				t.Errorf("got %v, want only doubt", err)
			}
			wantState(t, b, 1, 1)
		}
		c.wantFinishes(t, true, true)
		wantState(t, b, 1, 0)
	})
}
