package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/permitgate/permitgate/bench/internal/workload"
)

func comparesWithEarlier(w workload.Workload) bool {
	return slices.ContainsFunc(w.Comparisons, func(c workload.Comparison) bool { return c.Peer == workload.Earlier })
}

// withEarlier gives each comparison with the earlier commit its side, or drops
// the comparison if there is no worker or the worker lacks that side.
func withEarlier(w workload.Workload, commit string, earlier *worker) workload.Workload {
	wanted := w.Comparisons
	w.Comparisons = nil
	for _, c := range wanted {
		if c.Peer == workload.Earlier {
			id := sideID{w.Name, c.Ours}
			if earlier == nil || !slices.Contains(earlier.sides, id) {
				continue
			}
			if commit != workload.Released {
				c.Target = 0
			}
			c.Peer = c.Ours + "@" + commit
			w.Sides = append(w.Sides, earlier.side(c.Peer, id))
		}
		w.Comparisons = append(w.Comparisons, c)
	}
	return w
}

func inHistory(commit string) bool {
	_, err := command(".", "git", "cat-file", "-e", "--end-of-options", commit+"^{commit}")
	return err == nil
}

// startEarlier runs today's workloads on that commit's library.
func startEarlier(commit string) (*worker, error) {
	return startBuilt(func(tree, binary string) error {
		if err := graft(commit, tree); err != nil {
			return err
		}
		return buildWhatCompiles(filepath.Join(tree, "bench"), binary)
	})
}

// graft fills tree with the commit, but with today's bench module for its own.
func graft(commit, tree string) error {
	here, err := moduleDir()
	if err != nil {
		return err
	}
	archive := filepath.Join(tree, "commit.tar")
	if _, err := command(filepath.Dir(here), "git", "archive", "-o", archive, "--end-of-options", commit, ".", ":!bench"); err != nil {
		return err
	}
	if _, err := command(tree, "tar", "-xf", archive); err != nil {
		return err
	}
	return os.CopyFS(filepath.Join(tree, "bench"), os.DirFS(here))
}

var brokenWorkloadFile = regexp.MustCompile(`(?m)^(internal[/\\]workload[/\\]\w+\.go):\d+`)

// buildWhatCompiles deletes the workload files that the compiler complains of,
// which are those that need newer API, until the rest builds.
func buildWhatCompiles(module, binary string) error {
	for {
		output, err := build(module, binary)
		broken := brokenWorkloadFile.FindAllSubmatch(output, -1)
		if err == nil || broken == nil {
			return err
		}
		for _, match := range broken {
			if err := os.RemoveAll(filepath.Join(module, string(match[1]))); err != nil {
				return err
			}
		}
	}
}
