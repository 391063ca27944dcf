package main

import (
	"log"
	"os"
	"strings"
	"testing"
	"time"
)

// It is not parallel, since it takes over the log.
func TestAChangedNumberTakesEffectAndAnUnchangedOneIsToldOfAnotherLimit(t *testing.T) {
	var logged strings.Builder
	log.SetOutput(&logged)
	defer log.SetOutput(os.Stderr)
	f := newFleet(t, common, 30)
	joinWith := func(number, wantLimit int64, wantWarning string) *replica {
		t.Helper()
		logged.Reset()
		f.limit = number
		r := f.join()
		if got, text := r.Snapshot().Limit, logged.String(); got != wantLimit || (text == "") != (wantWarning == "") || !strings.Contains(text, wantWarning) {
			t.Fatalf("a member that joined with %d has the limit %d, and logged %q", number, got, text)
		}
		return r
	}
	leave := func(r *replica) { check(t, r.Leave(f.patient()), nil) }

	first := joinWith(30, 30, "")
	check(t, first.SetLimit(f.patient(), 12), nil)
	leave(first)
	old := joinWith(30, 12, "limit=12 given=30")
	deployed := joinWith(5, 5, "")
	restarted := joinWith(30, 5, "limit=5 given=30")
	leave(old)
	leave(deployed)
	f.within(time.Second, "the rollback", restarted.has(30))
	leave(restarted)
	f.within(time.Second, "the whole of the new number", joinWith(5, 5, "").has(5))
}
