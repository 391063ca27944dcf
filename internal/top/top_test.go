package top_test

import (
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate/internal/testsupport/heaptest"
	"github.com/permitgate/permitgate/internal/top"
)

func wantMost(t *testing.T, c *top.Counter, n int, want ...top.Entry) {
	t.Helper()
	if got := c.Most(n); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestCountsCoverTheLastMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c top.Counter
		c.Add("early")
		c.Add("")
		time.Sleep(55 * time.Second)
		c.Add("late")
		c.Add("late")
		wantMost(t, &c, 5, top.Entry{Name: "late", Count: 2}, top.Entry{Name: "early", Count: 1})
		wantMost(t, &c, 1, top.Entry{Name: "late", Count: 2})
		time.Sleep(5 * time.Second)
		wantMost(t, &c, 5, top.Entry{Name: "late", Count: 2})
		c.Add("late") // in the place of the period that had "early"
		wantMost(t, &c, 5, top.Entry{Name: "late", Count: 3})
		time.Sleep(time.Minute)
		wantMost(t, &c, 5)
	})
}

func TestAFrequentNameStandsOutOfAFloodAndIsNeverOverstated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const flood, frequent = 20_000, 1000
		var c top.Counter
		for i := range flood {
			if c.Add(strconv.Itoa(i)); i >= flood-5*frequent && i%5 == 0 {
				c.Add("noisy")
			}
		}
		got := c.Most(2)
		if got[0].Name != "noisy" || got[0].Count > frequent || got[0].Count < frequent-(flood+frequent)/129 || got[1].Count > 1 {
			t.Errorf("got %v", got)
		}
	})
}

func TestNamesAreCutAndMendedBeforeTheyAreCounted(t *testing.T) {
	var c top.Counter
	long := "a" + strings.Repeat("é", 100)
	for _, name := range []string{"\xff", "\xfe", "\xfd", long + "1", long + "2"} {
		c.Add(name)
	}
	wantMost(t, &c, 5, top.Entry{Name: "\uFFFD", Count: 3}, top.Entry{Name: long[:127] + "…", Count: 2})
}

func TestMendingANameDoesNotTakeItPastTheBound(t *testing.T) {
	if got, want := top.Shown(strings.Repeat("a\xff", 64)), strings.Repeat("a\uFFFD", 32)+"…"; got != want {
		t.Errorf("got %d bytes, want %d: %q", len(got), len(want), got)
	}
}

func TestMemoryIsBoundedWhateverTheNames(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		before, c := heaptest.Live(), new(top.Counter)
		for period := range 30 {
			for i := range 129*2 + 128 {
				request := strconv.Itoa(period*1000+i) + strings.Repeat("x", 2000)
				c.Add(request[:128+i%2*1000])
			}
			time.Sleep(5 * time.Second)
		}
		if kept := heaptest.Live() - before; kept > 350<<10 {
			t.Errorf("it keeps %.0f bytes", kept)
		}
		runtime.KeepAlive(c)
	})
}
