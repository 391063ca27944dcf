package permitgate_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestRootPackageNeedsOnlyTheStandardLibraryAndUberAtomic(t *testing.T) {
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", ".")
	list.Stderr = t.Output()
	out, err := list.Output()
	must(t, err)
	modules := slices.Compact(slices.Sorted(strings.FieldsSeq(string(out))))
	wantEqual(t, "modules", strings.Join(modules, " "), module+" go.uber.org/atomic")
}
