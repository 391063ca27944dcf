package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// startBuilt starts the worker that produce builds in a temporary directory.
func startBuilt(produce func(scratch, binary string) error) (*worker, error) {
	scratch, err := os.MkdirTemp("", "permitgate-compare-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch) //nolint:errcheck // at worst a temporary directory stays
	binary := filepath.Join(scratch, "compare.exe")
	if err := produce(scratch, binary); err != nil {
		return nil, err
	}
	return startWorker(binary)
}

// build compiles this command from that copy of its module.
func build(module, binary string, flags ...string) ([]byte, error) {
	return command(module, "go", slices.Concat([]string{"build", "-buildvcs=false", "-o", binary}, flags, []string{"./cmd/compare"})...)
}

func moduleDir() (string, error) {
	dir, err := command(".", "go", "list", "-m", "-f", "{{.Dir}}", "github.com/permitgate/permitgate/bench")
	return string(dir), err
}

// command runs a program in dir and returns all that it printed, as does its error.
func command(dir, program string, args ...string) ([]byte, error) {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	output = bytes.TrimSpace(output)
	if err != nil {
		return output, fmt.Errorf("%s %s: %w: %s", program, args[0], err, output)
	}
	return output, nil
}
