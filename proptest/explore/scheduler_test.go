//go:build explore

package explore

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/permitgate/permitgate/internal/sched"
	"github.com/permitgate/permitgate/proptest/internal/call"
)

// threads runs those functions as A, B and so on, and collects what each run logs.
func threads(t *testing.T, logs map[string]bool, bodies ...func(log *string)) sched.Trial {
	return func(within func(func(*sched.Run) error) error) error {
		var log string
		defer func() { logs[log] = true }()
		return call.InBubble(t, func() error {
			return within(func(run *sched.Run) error {
				for i, body := range bodies {
					run.Go(string(rune('A'+i)), func() { body(&log) })
				}
				return run.Interleave()
			})
		})
	}
}

func writes(letters string) func(*string) {
	return func(log *string) {
		for _, letter := range letters {
			sched.Step("write")
			*log += string(letter)
		}
	}
}

func TestEveryScheduleWithinTheBoundRunsExactlyOnce(t *testing.T) {
	// Two threads of three steps interleave in 20 ways, of which 2, 4, 8, 4 and 2
	// take 0, 1, 2, 3 and 4 preemptions.
	for preemptions, want := range []int{2, 6, 14, 18, 20, 20} {
		logs := map[string]bool{}
		got, err := sched.Explore(preemptions, threads(t, logs, writes("aaa"), writes("bbb")))
		if err != nil || got != want || len(logs) != want {
			t.Errorf("%d preemptions: %d schedules, %d distinct, %v; want %d", preemptions, got, len(logs), err, want)
		}
	}
}

func TestBothCasesOfAReadySelectAreTried(t *testing.T) {
	logs := map[string]bool{}
	_, err := sched.Explore(0, threads(t, logs, func(log *string) {
		full, closed := make(chan struct{}, 1), make(chan struct{})
		full <- struct{}{}
		close(closed)
		a, b := sched.Select("select", full, closed)
		*log = fmt.Sprint(a != nil, b != nil)
	}))
	if got := slices.Sorted(maps.Keys(logs)); err != nil || !slices.Equal(got, []string{"false true", "true false"}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestSpinnersWaitForAThreadThatMoves(t *testing.T) {
	spin := func(log *string) {
		for sched.Step("look"); *log != "ab"; {
			sched.Yield("look")
		}
	}
	logs := map[string]bool{}
	if _, err := sched.Explore(2, threads(t, logs, spin, spin, writes("ab"))); err != nil || len(logs) != 1 || !logs["ab"] {
		t.Errorf("got %v, %v", logs, err)
	}
}

func TestALivelockFails(t *testing.T) {
	_, err := sched.Explore(0, threads(t, map[string]bool{}, func(*string) {
		for range 30_000 {
			sched.Step("retry")
		}
	}))
	if err == nil || !strings.Contains(err.Error(), "livelock") {
		t.Errorf("got %v", err)
	}
}

func TestARunThatDoesNotRepeatFails(t *testing.T) {
	letters := "aaaa"
	_, err := sched.Explore(2, threads(t, map[string]bool{}, writes("bb"), func(log *string) {
		mine := letters
		letters = ""
		writes(mine)(log)
	}))
	if err == nil || !strings.Contains(err.Error(), "no mark") {
		t.Errorf("got %v", err)
	}
}

func TestAScheduleThatDoesNotFitIsRefused(t *testing.T) {
	for schedule, want := range map[string]string{
		"A":       `"A" is not a thread and a number`,
		"C:1":     "step 1 is for one of [A B]",
		"A:1":     "step 2 is for one of [B]",
		"A:1 B:2": "ends after 2 steps",
	} {
		err := sched.Replay(schedule, threads(t, map[string]bool{}, writes("a"), writes("b")))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", schedule, err, want)
		}
	}
}
