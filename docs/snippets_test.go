// Package docs_test holds the manual's Go snippets to code that compiles, and its
// links to pages that exist.
package docs_test

import (
	"fmt"
	"go/build"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const root = ".."

func TestEveryGoSnippetIsAProgramOrAnExcerptOfCompiledCode(t *testing.T) {
	sources := compiledFiles(t)
	pages, err := filepath.Glob("guide/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("found no guide: %v", err)
	}
	for _, page := range append(pages, filepath.Join(root, "README.md")) {
		name := filepath.Join("docs", page)
		t.Run(strings.TrimPrefix(name, "docs/guide/"), func(t *testing.T) {
			for _, s := range snippets(name, read(t, page)) {
				if err := s.check(t, sources); err != nil {
					t.Error(err)
				}
			}
		})
	}
}

func TestASnippetThatHasDriftedIsReportedWithItsPageAndLine(t *testing.T) {
	sources := map[string][]string{"a.go": unindented("func f() {\n\tone()\n\ttwo()\n\tthree()\n}")}
	for _, c := range []struct{ text, want string }{
		{"- In a list:\n  ```go\n  one()\n  two()\n  ```", ""},
		{"Text\n```go\none()\nthree()\n```", `page.md:4: the excerpt of a.go has "three()" where the code has "two()"`},
		{"```sh\nls\n```\n~~~golang\nne()\n~~~", "page.md:5: no compiled file has the line"},
		{"```go\ntwo()\nthree()\n}\nfour()", `page.md:5: the excerpt of a.go has "four()" where the code has ""`},
		{"```go\npackage main\nfunc main() {}\n```", ""},
		{"```go\npackage main\nfunc main() { missing() }\n```", "page.md:3: undefined: missing"},
	} {
		found := snippets("page.md", c.text)
		if len(found) != 1 {
			t.Fatalf("found %d snippets in %q", len(found), c.text)
		}
		if err := found[0].check(t, sources); (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%q: got %v, want %q", c.text, err, c.want)
		}
	}
}

// A snippet is a fenced block of Go.
type snippet struct {
	page  string
	first int // the number of its first line of code
	lines []string
}

var (
	fence   = regexp.MustCompile("^(```|~~~)")
	goFence = regexp.MustCompile("(?i)^(```|~~~)[`~ ]*go(lang)?\\b")
	contrib = regexp.MustCompile(`/permitgate/(contrib/\w+)`)
)

func snippets(page, text string) (found []snippet) {
	lines := unindented(text)
	for i, line := range lines {
		if goFence.MatchString(line) {
			code := lines[i+1:]
			if end := slices.IndexFunc(code, fence.MatchString); end >= 0 {
				code = code[:end]
			}
			found = append(found, snippet{page, i + 2, code})
		}
	}
	return found
}

func (s snippet) check(t *testing.T, sources map[string][]string) error {
	err := s.findIn(sources)
	if err != nil && slices.Contains(s.lines, "package main") {
		return s.build(t)
	}
	return err
}

// findIn reports where the snippet parts from the code that it follows furthest.
func (s snippet) findIn(sources map[string][]string) error {
	var nearest, instead string
	longest := 0
	for file, code := range sources {
		for ; len(code) > 0; code = code[1:] {
			n := 0
			for n < min(len(code), len(s.lines)) && code[n] == s.lines[n] {
				n++
			}
			if n == len(s.lines) {
				return nil
			}
			if n > longest {
				nearest, longest, instead = file, n, ""
				if n < len(code) {
					instead = code[n]
				}
			}
		}
	}
	if longest == 0 {
		return fmt.Errorf("%s:%d: no compiled file has the line %q: copy the snippet from an Example", s.page, s.first, s.lines[0])
	}
	return fmt.Errorf("%s:%d: the excerpt of %s has %q where the code has %q", s.page, s.first+longest, nearest, s.lines[longest], instead)
}

// build compiles a program with the requirements of the contrib module that it
// imports, or else with the root's.
func (s snippet) build(t *testing.T) error {
	code, module := strings.Join(s.lines, "\n"), root
	if imported := contrib.FindStringSubmatch(code); imported != nil {
		module = filepath.Join(root, imported[1])
	}
	file := filepath.Join(t.TempDir(), "main.go")
	if err := os.WriteFile(file, fmt.Appendf(nil, "//line %s:%d\n%s\n", s.page, s.first, code), 0o600); err != nil {
		return err
	}
	if out, err := exec.CommandContext(t.Context(), "go", "-C", module, "build", "-o", os.DevNull, file).CombinedOutput(); err != nil {
		return fmt.Errorf("%s:%d: the program does not build: %w\n%s", s.page, s.first, err, out)
	}
	return nil
}

// compiledFiles returns the lines of each Go file that some module's tests compile.
func compiledFiles(t *testing.T) map[string][]string {
	files := map[string][]string{}
	if err := fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		name := entry.Name()
		if entry.IsDir() && (name == "testdata" || name[0] == '.' || name[0] == '_') {
			return fs.SkipDir
		}
		if filepath.Ext(name) != ".go" {
			return nil
		}
		compiled, err := build.Default.MatchFile(filepath.Join(root, filepath.Dir(path)), name)
		if compiled {
			files[path] = unindented(read(t, filepath.Join(root, path)))
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return files
}

func unindented(text string) (lines []string) {
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
