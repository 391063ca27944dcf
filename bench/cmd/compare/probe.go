package main

import (
	"bytes"
	"encoding/json"
	"expvar"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/permitgate/permitgate/bench/internal/workload"
)

// probes are the places in package actor that a probed build counts, by unit.
// The counters exist only in the compiler's overlay, so users pay nothing. A
// coverage build would count every block, and so keep the word sealed for longer.
var probes = map[string]string{
	"messages/op":   `sched.Step("post")`, // calls sent to the actor, for any reason
	"met-a-seal/op": "// met a seal",
}

const probesVar = "probes"

// withProbes adds a side that reports the probes' counts for the gate.
func withProbes(w workload.Workload, probed *worker) workload.Workload {
	if w.Probed && probed != nil {
		w.Sides = append(w.Sides, probed.side("gate-probed", sideID{w.Name, workload.Gate}))
	}
	return w
}

// startProbed runs the workloads on today's library, with the probes counting.
func startProbed() (*worker, error) {
	module, err := moduleDir()
	if err != nil {
		return nil, err
	}
	files, err := instrument(filepath.Join(module, "..", "actor"))
	if err != nil {
		return nil, err
	}
	return startBuilt(func(scratch, binary string) error {
		overlay, err := writeOverlay(scratch, files)
		if err == nil {
			_, err = build(module, binary, "-overlay", overlay)
		}
		return err
	})
}

// instrument returns the package's files, by path, with a count at each probe.
func instrument(dir string) (map[string][]byte, error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for _, path := range paths {
		if files[path], err = os.ReadFile(path); err != nil {
			return nil, err
		}
	}
	var counters []string
	for unit, mark := range probes {
		found := false
		for path, source := range files {
			found = found || bytes.Contains(source, []byte(mark))
			files[path] = bytes.ReplaceAll(source, []byte(mark), fmt.Appendf(nil, "\nprobes.Add(%q, 1)\n%s", unit, mark))
		}
		if found { // or else a mark that was reworded would read as a count of 0
			counters = append(counters, fmt.Sprintf("probes.Add(%q, 0)", unit))
		}
	}
	files[filepath.Join(dir, "probes.go")] = fmt.Appendf(nil,
		"package actor\nimport \"expvar\"\nvar probes = expvar.NewMap(%q)\nfunc init() { %s }\n", probesVar, strings.Join(counters, ";"))
	return files, nil
}

// writeOverlay writes the files to scratch, and returns the path of the list of
// them that go build's -overlay takes.
func writeOverlay(scratch string, files map[string][]byte) (string, error) {
	replace := map[string]string{}
	for path, source := range files {
		replace[path] = filepath.Join(scratch, filepath.Base(path))
		if err := os.WriteFile(replace[path], source, 0o600); err != nil {
			return "", err
		}
	}
	list, err := json.Marshal(struct{ Replace map[string]string }{replace})
	if err != nil {
		return "", err
	}
	path := filepath.Join(scratch, "overlay.json")
	return path, os.WriteFile(path, list, 0o600)
}

// takeCounts returns what the probes have counted since the last call, for each
// operation. It is nil unless this is the probed build.
func takeCounts(ops int) map[string]float64 {
	counters, ok := expvar.Get(probesVar).(*expvar.Map)
	if !ok {
		return nil
	}
	counts := map[string]float64{}
	counters.Do(func(counter expvar.KeyValue) {
		count := counter.Value.(*expvar.Int)
		counts[counter.Key] = float64(count.Value()) / float64(ops)
		count.Set(0)
	})
	return counts
}
