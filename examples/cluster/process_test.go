//go:build unix

package main

import (
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"time"
)

// processes starts two replicas, and returns them with the database that they query.
func processes(f *fleet) (a, b *process, db *database) {
	db = new(database)
	server := httptest.NewServer(db)
	f.Cleanup(server.Close)
	f.Cleanup(func() {
		if peak := db.takePeak(); peak != f.limit {
			f.Errorf("the database had up to %d queries at once, under a limit of %d", peak, f.limit)
		}
	})
	start := func() *process {
		p, err := startProcess(settings{f.etcd.Endpoints(), server.URL, f.name, f.limit, ttl})
		check(f, err, nil)
		f.Cleanup(p.kill)
		return p
	}
	return start(), start(), db
}

func (p *process) has(share int64) func() bool { return func() bool { return p.share.Load() == share } }

func (db *database) has(queries int64) func() bool {
	return func() bool {
		db.mu.Lock()
		defer db.mu.Unlock()
		return db.running == queries
	}
}

func TestTheShareOfAKilledProcessReturnsWithinTheTTLAndASecond(t *testing.T) {
	f := parallelFleet(t, 4)
	a, b, db := processes(f)
	a.run(6)
	b.run(6)
	f.within(2*time.Second, "the whole limit in use", db.has(4))
	f.within(2*time.Second, "half each", func() bool { return a.has(2)() && b.has(2)() })
	a.kill()
	f.within(ttl+time.Second, "the whole limit", b.has(4))
}

// It is stopped while idle, since nothing can hold back a query that was admitted
// just before. Its callers then race its timers as it wakes.
func TestAStoppedProcessAdmitsNothingOnItsOldShareAndRejoins(t *testing.T) {
	f := parallelFleet(t, 4)
	a, b, db := processes(f)
	f.within(time.Second, "half each", func() bool { return a.has(2)() && b.has(2)() })
	check(t, a.cmd.Process.Signal(syscall.SIGSTOP), nil)
	// The signal stops its threads some time later, and until then it could admit.
	_, err := syscall.Wait4(a.cmd.Process.Pid, nil, syscall.WUNTRACED, nil)
	check(t, err, nil)
	a.run(6)
	b.run(6)
	f.within(ttl+time.Second, "the whole limit", b.has(4))
	f.within(time.Second, "the whole limit in use", db.has(4))
	check(t, a.cmd.Process.Signal(syscall.SIGCONT), nil)
	f.within(3*time.Second, "half each again", func() bool { return b.has(2)() && a.has(2)() })
}

func TestTheDemoRunsToItsEnd(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	if err := demo(t.Context(), &out, ttl*2/3); err != nil || !strings.Contains(out.String(), "never had more than") {
		t.Fatalf("%v, after\n%s", err, &out)
	}
}
