//go:build explore

package explore

import (
	"encoding/json"
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// The counters of go test -cover cannot be read or cleared while a test runs, so
// they cannot tell a race from the setting of its scene. The same tool can put
// them in plain variables instead, and an overlay builds that without touching
// the source.

const (
	module = "github.com/permitgate/permitgate"
	root   = "../.."
)

// counters has each instrumented file's counts and positions, as go tool cover
// lays them out. Only the overlay sets it.
var counters map[string][2][]uint32

// rerunInstrumented runs this test again, in a build that counts the branches of
// those packages.
func rerunInstrumented(t *testing.T, packages ...string) {
	o := overlay{t, t.TempDir(), map[string]string{}}
	var imports, copies string
	for _, dir := range packages {
		o.instrument(dir)
		imports += fmt.Sprintf("import %q\n", module+"/"+dir)
		copies += fmt.Sprintf("maps.Copy(counters, %s.Counters)\n", path.Base(dir))
	}
	o.put("proptest/explore/counters_test.go",
		"package explore\nimport \"maps\"\n"+imports+"func init() {\ncounters = map[string][2][]uint32{}\n"+copies+"}")

	index, err := json.Marshal(map[string]any{"Replace": o.replace})
	if err != nil {
		t.Fatal(err)
	}
	out := goCommand(t, "test", "-tags=explore", "-vet=off", "-overlay="+o.write("overlay.json", string(index)), "-count=1", "-v",
		"-run=^"+t.Name()+"$", ".", fmt.Sprint("-seed=", *seed), fmt.Sprint("-samples=", *samples),
		fmt.Sprint("-timeout=", flag.Lookup("test.timeout").Value)) // or go test's own ten minutes would apply
	counted := regexp.MustCompile(`counted .*`).FindString(out)
	if counted == "" {
		t.Fatalf("the test did not run:\n%s", out)
	}
	t.Log(counted)
}

type overlay struct {
	t       *testing.T
	dir     string
	replace map[string]string
}

func (o overlay) instrument(dir string) {
	var entries string
	files := goCommand(o.t, "list", "-tags=explore", "-f", `{{join .GoFiles " "}}`, module+"/"+dir)
	for i, file := range strings.Fields(files) {
		file, variable := dir+"/"+file, fmt.Sprint("cover", i)
		o.put(file, goCommand(o.t, "tool", "cover", "-mode=set", "-var="+variable, filepath.Join(root, file)))
		entries += fmt.Sprintf("%q: {%[2]s.Count[:], %[2]s.Pos[:]},\n", file, variable)
	}
	o.put(dir+"/counters.go", "package "+path.Base(dir)+"\nvar Counters = map[string][2][]uint32{\n"+entries+"}")
}

func (o overlay) put(file, source string) {
	original, err := filepath.Abs(filepath.Join(root, file))
	if err != nil {
		o.t.Fatal(err)
	}
	o.replace[original] = o.write(fmt.Sprint(len(o.replace), ".go"), source)
}

func (o overlay) write(name, text string) (written string) {
	written = filepath.Join(o.dir, name)
	if err := os.WriteFile(written, []byte(text), 0o600); err != nil {
		o.t.Fatal(err)
	}
	return written
}

func goCommand(t *testing.T, args ...string) string {
	var complaints strings.Builder
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("go %s: %v\n%s%s", args[0], err, out, &complaints)
	}
	return string(out)
}

// A coverage is every branch of the instrumented code.
type coverage []*branch

// A branch is a block of statements that run together.
type branch struct {
	name    string // has no line number, so that an exemption outlasts an edit above it
	line    int
	count   *uint32
	reached bool
}

func newCoverage(t *testing.T) (c coverage) {
	for _, file := range slices.Sorted(maps.Keys(counters)) {
		source, err := os.ReadFile(filepath.Join(root, file))
		if err != nil {
			t.Fatal(err)
		}
		positions := token.NewFileSet()
		parsed, err := parser.ParseFile(positions, file, source, 0)
		if err != nil {
			t.Fatal(err)
		}
		lines, counts, starts := strings.Split(string(source), "\n"), counters[file][0], counters[file][1]
		for i := range counts {
			line, function := int(starts[3*i]), ""
			for _, decl := range parsed.Decls {
				if fn, ok := decl.(*ast.FuncDecl); ok && positions.Position(fn.Pos()).Line <= line {
					function = fn.Name.Name
				}
			}
			name := fmt.Sprintf("%s %s: %s", file, function, strings.TrimSpace(lines[line-1]))
			c = append(c, &branch{name: name, line: line, count: &counts[i]})
		}
	}
	return c
}
