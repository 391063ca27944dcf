package permitgate_test

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/permitgate/permitgate"
)

func newCap(t *testing.T, capacity int64) *permitgate.Cap {
	t.Helper()
	c, err := permitgate.NewCap(capacity)
	must(t, err)
	return c
}

// limitError checks what both kinds of a cap's error share, and that err is
// of this kind alone.
func limitError(t *testing.T, err, kind error) permitgate.LimitError {
	t.Helper()
	wantError(t, err, permitgate.ErrLimitExceeded)
	wantMessage(t, err, "TWOPC_OUTSTANDING_LIMIT_EXCEEDED", permitgate.CodeLimitExceeded)
	for _, k := range []error{permitgate.ErrOverloaded, permitgate.ErrInvalidConfig} {
		wantEqual(t, fmt.Sprintf("%q matches %q", err, k), errors.Is(err, k), k == kind)
	}
	limit, ok := errors.AsType[*permitgate.LimitError](err)
	wantEqual(t, "is a *LimitError", ok, true)
	return *limit
}

func TestCapRule1AdmitRefusesExactlyAtCapacity(t *testing.T) {
	c := newCap(t, 256)
	for outstanding := range int64(256) {
		wantEqual(t, "outstanding", c.Snapshot(), outstanding)
		must(t, c.Admit())
	}
	wantError(t, c.Admit(), permitgate.ErrLimitExceeded)
	wantEqual(t, "outstanding after a refusal", c.Snapshot(), 256)
	wantEqual(t, "Capacity", c.Capacity(), 256)

	c.Release()
	must(t, c.Admit())
	wantError(t, c.Admit(), permitgate.ErrLimitExceeded)
}

// A cap that added first and took it back on a refusal would show more than its
// capacity here, and leave the freed slot to nobody.
func TestCapRule1RefusalsNeverCauseAnotherRefusal(t *testing.T) {
	c := newCap(t, 1)
	must(t, c.Admit())
	for range 100 {
		var admitted atomic.Int64
		together(4, func(caller int) {
			for i := range 50 {
				if caller == 0 && i == 49 {
					c.Release()
				}
				if c.Admit() == nil {
					admitted.Add(1)
				}
				if n := c.Snapshot(); n > 1 {
					t.Errorf("%d outstanding, capacity 1", n)
				}
			}
		})
		wantEqual(t, "admissions for one freed slot", admitted.Load(), 1)
	}
}

func TestCapRule1CallersWithASlotEachAreNeverRefused(t *testing.T) {
	c := newCap(t, 4)
	together(4, func(int) {
		for range 5000 {
			if err := c.Do(func() error { return nil }); err != nil {
				t.Error(err)
				return
			}
		}
	})
	wantEqual(t, "outstanding", c.Snapshot(), 0)
}

func TestExactlyOneOfAHundredCallersWinsTheCapsLastSlot(t *testing.T) {
	c := newCap(t, 10)
	for range 10 {
		must(t, c.Admit())
	}
	for range 20 {
		c.Release()
		var winners atomic.Int64
		together(100, func(int) {
			if c.Admit() == nil {
				winners.Add(1)
			}
		})
		wantEqual(t, "winners", winners.Load(), 1)
	}
}

func TestCapRule2ReleaseAtZeroDoesNotWidenTheCap(t *testing.T) {
	c := newCap(t, 1)
	must(t, c.Admit())
	together(10, func(int) { c.Release() })
	wantEqual(t, "outstanding", c.Snapshot(), 0)
	must(t, c.Admit())
	wantError(t, c.Admit(), permitgate.ErrLimitExceeded)
}

func TestCapRule2DoubleReleaseFreesAnotherCallersSlot(t *testing.T) {
	c := newCap(t, 2)
	must(t, c.Admit())
	must(t, c.Admit())
	c.Release()
	c.Release()
	wantEqual(t, "outstanding", c.Snapshot(), 0)
}

func TestCapRule3OverloadIsOneLimitErrorWithBothNumbers(t *testing.T) {
	c := newCap(t, 7)
	for range 7 {
		must(t, c.Admit())
	}
	err := c.Admit()
	wantEqual(t, "error", limitError(t, err, permitgate.ErrOverloaded), permitgate.LimitError{Capacity: 7, Outstanding: 7})
	wantMessage(t, err, "7 outstanding", "capacity 7")
	wantEqual(t, "the next overload's error", c.Admit(), err)
}

func TestCapRule3BadCapacityIsALimitErrorWithNoOutstandingCount(t *testing.T) {
	for _, capacity := range []int64{0, -5, math.MinInt64} {
		c, err := permitgate.NewCap(capacity)
		wantEqual(t, "cap", c, nil)
		wantEqual(t, "error", limitError(t, err, permitgate.ErrInvalidConfig), permitgate.LimitError{Capacity: capacity})
		wantMessage(t, err, fmt.Sprint(capacity))
		wantEqual(t, "message has a count", strings.Contains(err.Error(), "outstanding"), false)
	}
}

func TestCapRule4ParseCapTakesAPositiveDecimalOrBlankText(t *testing.T) {
	wantEqual(t, "DefaultCap", permitgate.DefaultCap, 256)
	for text, want := range map[string]int64{
		"1": 1, "48": 48, " \t48\r\n": 48, "010": 10, "9223372036854775807": math.MaxInt64, "": 256, " \t\n": 256,
	} {
		c, err := permitgate.ParseCap(text)
		must(t, err)
		wantEqual(t, fmt.Sprintf("capacity for %q", text), c.Capacity(), want)
		must(t, c.Admit())
		wantEqual(t, "outstanding", c.Snapshot(), 1)
	}
}

func TestCapRule4ParseCapRefusesOtherTextAndQuotesIt(t *testing.T) {
	for _, text := range []string{
		"0", " 0 ", "-0", "-1", "1.5", "2.0", "NaN", "Inf", "+Inf", "Infinity", "9223372036854775808",
		"-9223372036854775809", "1e3", "0x10", "1_000", "1 2", "12 slots", "many", "４", "1\n\"2\x00",
	} {
		c, err := permitgate.ParseCap(text)
		wantEqual(t, fmt.Sprintf("cap for %q", text), c, nil)
		limit := limitError(t, err, permitgate.ErrInvalidConfig)
		wantEqual(t, "Input", limit.Input, text)
		wantEqual(t, "Outstanding", limit.Outstanding, 0)
		wantMessage(t, err, strconv.Quote(text))
	}
}

func TestCapDoHoldsASlotWhileItRunsAndRefusesWithoutRunning(t *testing.T) {
	c := newCap(t, 1)
	err := c.Do(func() error {
		wantEqual(t, "outstanding", c.Snapshot(), 1)
		wantError(t, c.Do(func() error { t.Error("Do ran without a slot"); return nil }), permitgate.ErrLimitExceeded)
		wantEqual(t, "outstanding after a refused Do", c.Snapshot(), 1)
		return errBoom
	})
	wantEqual(t, "error", err, errBoom)
	wantEqual(t, "outstanding", c.Snapshot(), 0)
}

func TestCapDoReleasesOnPanicAndGoexit(t *testing.T) {
	c := newCap(t, 1)
	for _, exit := range abruptExits {
		exit.ends(t, func() { _ = c.Do(func() error { exit.now(); return nil }) })
		wantEqual(t, "outstanding after "+exit.name, c.Snapshot(), 0)
	}
}
