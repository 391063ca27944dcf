package main

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/permitgate/permitgate/bench/internal/workload"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAWorkerListsItsSidesAndRunsThoseOrdered(t *testing.T) {
	echo := workload.Side{Name: "echo", Run: func(ops int) workload.Sample { return workload.Sample{NsPerOp: float64(ops)} }}
	orders := `{"Workload": "w", "Side": "echo", "Ops": 7} {"Workload": "w", "Side": "other", "Ops": 1}`
	var out bytes.Buffer
	err := serve([]workload.Workload{{Name: "w", Sides: []workload.Side{echo}}}, strings.NewReader(orders), &out)
	if err == nil || !strings.Contains(err.Error(), `no side "other"`) {
		t.Errorf("an order for an unknown side gave %v", err)
	}
	var sides []sideID
	var sample workload.Sample
	replies := json.NewDecoder(&out)
	must(t, replies.Decode(&sides))
	must(t, replies.Decode(&sample))
	if !slices.Equal(sides, []sideID{{"w", "echo"}}) || sample.NsPerOp != 7 {
		t.Errorf("got the sides %v and the sample %+v", sides, sample)
	}
}

func TestOnlyTheSidesThatAnEarlierCommitHasAreComparedAndOnlyTheReleaseHasTargets(t *testing.T) {
	w := workload.Workload{Name: "w", Comparisons: []workload.Comparison{
		{Ours: "old", Peer: "xsync", Target: 3},
		{Ours: "old", Peer: workload.Earlier, Target: 2},
		{Ours: "new", Peer: workload.Earlier, Target: 2},
	}}
	earlier := &worker{sides: []sideID{{"w", "old"}}}
	for commit, target := range map[string]float64{workload.Released: 2, "HEAD": 0} {
		got := withEarlier(w, commit, earlier)
		want := []workload.Comparison{w.Comparisons[0], {Ours: "old", Peer: "old@" + commit, Target: target}}
		if !slices.Equal(got.Comparisons, want) || len(got.Sides) != 1 || got.Sides[0].Name != want[1].Peer {
			t.Errorf("%s: got %+v", commit, got)
		}
	}
	if got := withEarlier(w, "", nil); !slices.Equal(got.Comparisons, w.Comparisons[:1]) {
		t.Errorf("with no earlier commit: got %+v", got.Comparisons)
	}
}

func TestTheEarlierBuildLeavesOutOnlyTheWorkloadsThatCannotCompile(t *testing.T) {
	module := t.TempDir()
	for path, source := range map[string]string{
		"go.mod":                           "module m",
		"cmd/compare/main.go":              `package main; import _ "m/internal/workload"; func main() {}`,
		"internal/workload/old.go":         "package workload",
		"internal/workload/new_name.go":    "package workload; var a = undefined",
		"internal/workload/new_package.go": `package workload; import _ "m/missing"`,
		"internal/workload/uses_new.go":    "package workload; var _ = a",
	} {
		must(t, os.MkdirAll(filepath.Join(module, filepath.Dir(path)), 0o700))
		must(t, os.WriteFile(filepath.Join(module, path), []byte(source), 0o600))
	}
	must(t, buildWhatCompiles(module, filepath.Join(module, "out")))
	left, err := os.ReadDir(filepath.Join(module, "internal", "workload"))
	if err != nil || len(left) != 1 || left[0].Name() != "old.go" {
		t.Errorf("left %v, with error %v", left, err)
	}
}

func TestAnUnknownCommitIsNamed(t *testing.T) {
	err := run(settings{rounds: 1, only: "^cap$", earlier: "no-such-commit"})
	if err == nil || !strings.Contains(err.Error(), "-earlier no-such-commit") {
		t.Errorf("got %v", err)
	}
}

func TestEveryProbeHasItsMarkInTheActor(t *testing.T) {
	files, err := instrument("../../../actor")
	must(t, err)
	source := bytes.Join(slices.Collect(maps.Values(files)), nil)
	for unit, mark := range probes {
		if !bytes.Contains(source, []byte(`probes.Add("`+unit+`", 1)`)) {
			t.Errorf("%s would count nothing: package actor has no %s", unit, mark)
		}
	}
}
