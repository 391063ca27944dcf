package scratch_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/permitgate/permitgate/examples/coordinator/internal/pgtest"
	"github.com/permitgate/permitgate/examples/coordinator/internal/scratch"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// Run alone with -v, this shows why the other tests are skipped.
func TestPostgreSQLIsInstalled(t *testing.T) {
	pgtest.Require(t)
	dir, err := scratch.BinDir()
	pgtest.Must(t, err)
	_, err = os.Stat(filepath.Join(dir, "pg_ctl"))
	pgtest.Must(t, err)
}

func TestWithoutPostgreSQLTestsSkipWithAdviceUnlessItIsRequired(t *testing.T) {
	for required, verdict := range map[string]string{"": "--- SKIP", "1": "--- FAIL"} {
		child := pgtest.Child(t, "PATH="+t.TempDir(), "PERMITGATE_REQUIRE_POSTGRES="+required)
		child.Args = append(child.Args, "-test.v", "-test.run=^TestPostgreSQLIsInstalled$")
		output, _ := child.CombinedOutput()
		if !strings.Contains(string(output), verdict) || !strings.Contains(string(output), "apt-get install postgresql") {
			t.Errorf("want %q and advice, got:\n%s", verdict, output)
		}
	}
}

func TestTheProgramsAreFoundThroughPgConfig(t *testing.T) {
	path := t.TempDir()
	bin, err := filepath.EvalSymlinks(t.TempDir())
	pgtest.Must(t, err)
	t.Setenv("PATH", path)
	pgtest.Must(t, os.WriteFile(filepath.Join(path, "pg_config"), []byte("#!/bin/sh\necho '"+bin+"'\n"), 0o700))
	if _, err := scratch.BinDir(); !errors.Is(err, scratch.ErrNotInstalled) {
		t.Errorf("with the client alone, got %v", err)
	}
	pgtest.Must(t, os.WriteFile(filepath.Join(bin, "initdb"), nil, 0o700))
	if got, err := scratch.BinDir(); got != bin || err != nil {
		t.Errorf("got %q, %v, want %q", got, err, bin)
	}
}

func TestAServerThatFailsToStartSaysWhyAndLeavesNoFolder(t *testing.T) {
	pgtest.Require(t)
	parent, err := os.MkdirTemp("", "with space ") // t.TempDir is closed to the server's account
	pgtest.Must(t, err)
	t.Cleanup(func() { pgtest.Must(t, os.RemoveAll(parent)) })
	pgtest.Must(t, os.Chmod(parent, 0o777|os.ModeSticky))
	t.Setenv("TMPDIR", parent)

	if _, err := scratch.Start("no_such_setting=1"); err == nil || !strings.Contains(err.Error(), "no_such_setting") {
		t.Errorf("got %v", err)
	}
	if left, err := os.ReadDir(parent); len(left) > 0 || err != nil {
		t.Errorf("it left %v, %v", left, err)
	}
}
