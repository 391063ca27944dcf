package twopc_test

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/twopc"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newBudget(t *testing.T, capacity int64, opts ...twopc.Option) *twopc.Budget {
	t.Helper()
	b, err := twopc.New(capacity, opts...)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func admit(t *testing.T, b *twopc.Budget, ids ...string) {
	t.Helper()
	for _, id := range ids {
		if err := b.Admit(id); err != nil {
			t.Fatalf("Admit(%q): %v", id, err)
		}
	}
}

func wantState(t *testing.T, b *twopc.Budget, capacity, outstanding int64) {
	t.Helper()
	if got, want := b.Snapshot(), (twopc.Snapshot{Capacity: capacity, Outstanding: outstanding}); got != want {
		t.Fatalf("snapshot is %+v, want %+v", got, want)
	}
}

// wantLimit checks the numbers, the code, and that err is of one kind only.
func wantLimit(t *testing.T, err, kind error, capacity, outstanding int64) {
	t.Helper()
	want := permitgate.LimitError{Capacity: capacity, Outstanding: outstanding}
	if got, ok := errors.AsType[*permitgate.LimitError](err); !ok || *got != want {
		t.Fatalf("got %#v, want %#v", err, want)
	}
	if !errors.Is(err, permitgate.ErrLimitExceeded) || !strings.Contains(err.Error(), permitgate.CodeLimitExceeded) {
		t.Errorf("%q lacks the cap's error or code", err)
	}
	for _, k := range []error{permitgate.ErrOverloaded, permitgate.ErrInvalidConfig} {
		if got := errors.Is(err, k); got != (k == kind) {
			t.Errorf("errors.Is(%q, %q) = %v", err, k, got)
		}
	}
}

func TestAFullBudgetRefusesWithTheCapsError(t *testing.T) {
	b := newBudget(t, 2)
	admit(t, b, "a", "b")
	wantLimit(t, b.Admit("c"), permitgate.ErrOverloaded, 2, 2)
	wantState(t, b, 2, 2)
}

func TestACapacityBelowOneIsRefusedAndChangesNothing(t *testing.T) {
	for _, capacity := range []int64{0, -1, math.MinInt64} {
		b, err := twopc.New(capacity)
		wantLimit(t, err, permitgate.ErrInvalidConfig, capacity, 0)
		if b != nil {
			t.Errorf("New(%d) returned a budget", capacity)
		}

		b = newBudget(t, 2)
		admit(t, b, "a")
		wantLimit(t, b.Resize(capacity), permitgate.ErrInvalidConfig, capacity, 0)
		wantState(t, b, 2, 1)
	}
}

func TestANilOptionIsRefusedByPosition(t *testing.T) {
	_, err := twopc.New(1, twopc.WithObserver(permitgate.Observer{}), nil)
	if !errors.Is(err, permitgate.ErrInvalidConfig) || !strings.Contains(err.Error(), "option 2 of 2") {
		t.Fatalf("got %v", err)
	}
}

func TestTheLargestCapacityWorks(t *testing.T) {
	b := newBudget(t, math.MaxInt64)
	admit(t, b, "a", "b")
	wantState(t, b, math.MaxInt64, 2)
}

func TestASlotOutlivesItsGoroutineAndNeverExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(t, 1)
		go func() { _ = b.Admit("in doubt") }()
		time.Sleep(365 * 24 * time.Hour)
		wantLimit(t, b.Admit("next"), permitgate.ErrOverloaded, 1, 1)
		b.Release("in doubt")
		admit(t, b, "next")
	})
}

func TestARepeatedOrStrayReleaseFreesNobodyElsesSlot(t *testing.T) {
	b := newBudget(t, 2)
	admit(t, b, "a", "b")
	wantLimit(t, b.Admit("refused"), permitgate.ErrOverloaded, 2, 2)
	got := []bool{b.Release("a"), b.Release("a"), b.Release("refused")}
	if want := []bool{true, false, false}; !slices.Equal(got, want) {
		t.Errorf("releases reported %v, want %v", got, want)
	}
	wantState(t, b, 2, 1)
}

func TestADuplicateIDIsRefusedAsSuchEvenWhenFull(t *testing.T) {
	for _, capacity := range []int64{1, 2} {
		b := newBudget(t, capacity)
		admit(t, b, "a\n")
		err := b.Admit("a\n")
		if !errors.Is(err, twopc.ErrDuplicateID) || errors.Is(err, permitgate.ErrOverloaded) || !strings.Contains(err.Error(), `"a\n"`) {
			t.Errorf("capacity %d: got %v", capacity, err)
		}
		wantState(t, b, capacity, 1)
	}
}

func TestLeftoversAreAdoptedAboveCapacityAndHoldBackNewWork(t *testing.T) {
	b := newBudget(t, 2)
	for _, id := range []string{"a", "b", "c", "a"} {
		b.Adopt(id, 0)
	}
	wantLimit(t, b.Admit("new"), permitgate.ErrOverloaded, 2, 3)
	b.Release("a")
	wantLimit(t, b.Admit("new"), permitgate.ErrOverloaded, 2, 2)
	b.Release("b")
	admit(t, b, "new")
}

func TestResizeTakesEffectAtOnceAndRevokesNothing(t *testing.T) {
	b := newBudget(t, 1)
	admit(t, b, "a")
	if err := b.Resize(3); err != nil {
		t.Fatal(err)
	}
	admit(t, b, "b", "c")
	if err := b.Resize(2); err != nil {
		t.Fatal(err)
	}
	wantLimit(t, b.Admit("d"), permitgate.ErrOverloaded, 2, 3)
}

func TestSlotsAreListedOldestFirstWithTheirAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(t, 9)
		admit(t, b, "z")
		time.Sleep(time.Second)
		admit(t, b, "y", "x")
		b.Adopt("left over", time.Hour)
		b.Adopt("ancient", math.MaxInt64)
		time.Sleep(time.Second)
		b.Adopt("clock set back", math.MinInt64)

		want := []twopc.Slot{
			{ID: "ancient", Age: math.MaxInt64, Adopted: true},
			{ID: "left over", Age: time.Hour + time.Second, Adopted: true},
			{ID: "z", Age: 2 * time.Second},
			{ID: "x", Age: time.Second},
			{ID: "y", Age: time.Second},
			{ID: "clock set back", Adopted: true},
		}
		if got := b.Slots(); !slices.Equal(got, want) {
			t.Errorf("got  %v\nwant %v", got, want)
		}
	})
}
