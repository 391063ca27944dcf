//go:build explore

package explore

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// Functions whose operations need no mark of their own.
var unmarked = map[string]string{
	"mailbox":   "the weak pointer depends on the collector",
	"signalled": "each call of it counts as an operation",
}

var (
	atomicCall = regexp.MustCompile(`\.(Load|Store|Swap|CompareAndSwap|Add|Sub|Inc|Dec|And|Or)$|^signalled$|^close$`)
	markedCall = regexp.MustCompile(`\.(word|outstanding)\.\w+$`) // a fastpath.Word marks its own
)

// missingMarks lists the operations that no mark precedes since the last one in
// their function. A select is one operation, and so are the branches that follow
// sched.Select.
func missingMarks(files *token.FileSet, file *ast.File) (missing []string, operations int) {
	for _, decl := range file.Decls {
		fn, ok := decl.(*ast.FuncDecl)
		if !ok || unmarked[fn.Name.Name] != "" {
			continue
		}
		marked, selecting := false, false
		operate := func(n ast.Node) {
			if operations++; !marked {
				missing = append(missing, files.Position(n.Pos()).String())
			}
			marked = false
		}
		var visit func(ast.Node) bool
		visit = func(n ast.Node) bool {
			switch n := n.(type) {
			case *ast.SelectStmt:
				marked = marked || selecting
				operate(n)
			case *ast.CommClause:
				ast.Inspect(&ast.BlockStmt{List: n.Body}, visit)
				return false
			case *ast.SendStmt:
				operate(n)
			case *ast.UnaryExpr:
				if n.Op == token.ARROW {
					operate(n)
				}
			case *ast.CallExpr:
				name := types.ExprString(n.Fun)
				if strings.HasPrefix(name, "sched.") {
					marked, selecting = true, name == "sched.Select"
				} else if atomicCall.MatchString(name) && !markedCall.MatchString(name) {
					operate(n)
				}
			}
			return true
		}
		ast.Inspect(fn, visit)
	}
	return missing, operations
}

func TestEveryAtomicAndChannelOperationHasAMark(t *testing.T) {
	for _, pattern := range []string{"actor/*.go", "fastpath/*.go", "permit.go"} {
		paths, _ := filepath.Glob("../../" + pattern)
		seen := 0
		for _, path := range slices.DeleteFunc(paths, func(p string) bool { return strings.HasSuffix(p, "_test.go") }) {
			files := token.NewFileSet()
			file, err := parser.ParseFile(files, path, nil, 0)
			if err != nil {
				t.Fatal(err)
			}
			missing, operations := missingMarks(files, file)
			seen += operations
			for _, at := range missing {
				t.Errorf("%s: the explorer cannot switch here without a call of sched.Step", at)
			}
		}
		if seen == 0 {
			t.Errorf("%s has no operations; has the code moved?", pattern)
		}
	}
}

func TestAMissingMarkIsReported(t *testing.T) {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "p.go", "package p\nfunc f() {\nsched.Step(``)\nn.Add(1)\nc <- 1\n<-c\nn.Load()\n}", 0)
	if missing, _ := missingMarks(files, file); err != nil || !slices.Equal(missing, []string{"p.go:5:1", "p.go:6:1", "p.go:7:1"}) {
		t.Errorf("got %v, %v", missing, err)
	}
}
