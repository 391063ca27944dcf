// Package top finds the names that occurred most in the last minute, in bounded memory
// however many names there are.
package top

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/permitgate/permitgate/internal/clock"
)

// These bound a counter's memory, at about 300 KB.
const (
	periods     = 12 // in the minute
	period      = time.Minute / periods
	mostNames   = 128 // in one period
	longestName = 128 // bytes
)

// A Counter counts names. The zero Counter is ready for use from any goroutine.
//
// Each period is a Misra-Gries summary: a new name that finds no place takes one off every
// count instead. So a count is never too high, and is too low by at most one in 129 of all
// that was added. With at most 128 names it is exact.
type Counter struct {
	mu     sync.Mutex
	recent [periods]summary // a ring
}

type summary struct {
	began time.Duration // on the clock
	// counts holds pointers, since assigning to a map's entry would also replace its key with
	// the caller's string, which may be a small part of a large request.
	counts map[string]*int64
}

// An Entry is a name and its count.
type Entry struct {
	Name  string
	Count int64
}

// Add counts the name once, in the form that [Shown] gives it. An empty name is not counted.
func (c *Counter) Add(name string) {
	if name == "" {
		return
	}
	name = Shown(name)
	c.mu.Lock()
	defer c.mu.Unlock()
	counts := c.current()
	if count := counts[name]; count != nil {
		*count++
	} else if len(counts) < mostNames {
		counts[strings.Clone(name)] = new(int64(1))
	} else {
		for other, count := range counts {
			if *count--; *count == 0 {
				delete(counts, other)
			}
		}
	}
}

func (c *Counter) current() map[string]*int64 {
	now := clock.Now()
	began := now - (now%period+period)%period // the clock can be negative
	s := &c.recent[(began/period%periods+periods)%periods]
	if s.counts == nil || s.began != began {
		*s = summary{began, map[string]*int64{}}
	}
	return s.counts
}

// Most returns the n names that occurred most in the last 55 to 60 seconds, the greatest first.
func (c *Counter) Most(n int) []Entry {
	sums := map[string]int64{}
	c.mu.Lock()
	now := clock.Now()
	for _, s := range c.recent {
		if now-s.began < time.Minute {
			for name, count := range s.counts {
				sums[name] += *count
			}
		}
	}
	c.mu.Unlock()

	entries := make([]Entry, 0, len(sums))
	for name, count := range sums {
		entries = append(entries, Entry{name, count})
	}
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Name, b.Name)) })
	return entries[:min(n, len(entries))]
}

// Shown returns a name as UTF-8 of at most 128 bytes, and an ellipsis if it was longer. Text
// that is not UTF-8 would fail a whole scrape.
func Shown(name string) string {
	// The first cut bounds the work. The second is needed because a bad byte becomes three.
	return cut(strings.ToValidUTF8(cut(name), "\uFFFD"))
}

// cut ends a long name between two characters. It leaves a name that it has cut as it is.
func cut(name string) string {
	if len(strings.TrimSuffix(name, "…")) <= longestName {
		return name
	}
	end := longestName
	for end > longestName-utf8.UTFMax && !utf8.RuneStart(name[end]) {
		end--
	}
	return name[:end] + "…"
}
