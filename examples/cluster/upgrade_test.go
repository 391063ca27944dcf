//go:build unix

package main

import (
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"
	"time"
)

const firstRelease = "6d9cd257842d93ce761be490d3221bc3d0fc5e4b"

func run(t *testing.T, program string, args ...string) {
	t.Helper()
	if out, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s %v: %v\n%s", program, args, err, out)
	}
}

// buildFirstRelease returns the path of this demo as the first release had it.
func buildFirstRelease(t *testing.T) string {
	if err := exec.CommandContext(t.Context(), "git", "cat-file", "-e", firstRelease).Run(); err != nil {
		t.Skipf("this test needs git, and a clone that has the commit %s: %v", firstRelease, err)
	}
	dir := t.TempDir()
	archive, module, program := filepath.Join(dir, "release.tar"), filepath.Join(dir, "examples", "cluster"), filepath.Join(dir, "replica")
	run(t, "git", "-C", "../..", "archive", "-o", archive, firstRelease)
	run(t, "tar", "-xf", archive, "-C", dir)
	check(t, os.CopyFS(module, os.DirFS("testdata")), nil)
	// With this test's own flags, the build cache already has etcd.
	build := []string{"-C", module, "build", "-buildvcs=false", "-ldflags=-s -w", "-o", program}
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		build = append(build, "-race")
	}
	run(t, "go", build...)
	return program
}

// A member that meets a key which it cannot read gives up its share. So each step, in
// waiting for equal shares, also shows that both releases read all that is stored.
func TestMembersOfTheFirstReleaseRunBesideNewOnesThroughADeployAndItsRollback(t *testing.T) {
	f := parallelFleet(t, 12)
	old := buildFirstRelease(t)
	self, err := os.Executable()
	check(t, err, nil)
	run(t, old, "set-limit", f.etcd.Endpoints()[0], f.name, "12")

	db := new(database)
	server := httptest.NewServer(db)
	t.Cleanup(server.Close)
	var all []*process
	start := func(program string) {
		p, err := startProgram(program, settings{f.etcd.Endpoints(), server.URL, f.name, 30, slack})
		check(t, err, nil)
		t.Cleanup(p.kill)
		p.run(12)
		all = append(all, p)
	}
	wantEqualShares := func(limit int64) {
		t.Helper()
		f.within(3*time.Second, "equal shares, all in use", func() bool {
			return db.has(limit)() && !slices.ContainsFunc(all, func(p *process) bool { return !p.has(limit / int64(len(all)))() })
		})
	}
	replaceOldest := func(program string, limit int64) {
		t.Helper()
		start(program)
		wantEqualShares(limit)
		all[0].leave()
		all = all[1:]
		wantEqualShares(limit)
	}

	start(old)
	start(old)
	wantEqualShares(12)
	replaceOldest(self, 12)
	run(t, old, "set-limit", f.etcd.Endpoints()[0], f.name, "6")
	wantEqualShares(6)
	if peak := db.takePeak(); peak != 12 {
		t.Errorf("the database had up to %d queries at once, under a limit of 12", peak)
	}
	replaceOldest(self, 6)
	replaceOldest(old, 6)
	if peak := db.takePeak(); peak != 6 {
		t.Errorf("the database had up to %d queries at once, under a limit of 6", peak)
	}
}
