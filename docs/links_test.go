package docs_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	fenced      = regexp.MustCompile("(?ms)^\\s*```.*?^\\s*```")
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

func TestEveryRelativeLinkLeadsToAFileOrAHeading(t *testing.T) {
	for _, pattern := range []string{"*.md", "guide/*.md", root + "/*.md", root + "/examples/*/*.md"} {
		pages, err := filepath.Glob(pattern)
		if err != nil || len(pages) == 0 {
			t.Fatalf("found no %s: %v", pattern, err)
		}
		for _, page := range pages {
			for _, found := range link.FindAllStringSubmatch(prose(t, page), -1) {
				if err := follow(t, page, found[1]); err != nil {
					t.Errorf("%s: %v", filepath.Join("docs", page), err)
				}
			}
		}
	}
}

func TestABrokenLinkIsReported(t *testing.T) {
	for _, target := range []string{"missing.md", "#missing", "guide/gate.md#missing"} {
		if follow(t, "rules.md", target) == nil {
			t.Errorf("%s passed", target)
		}
	}
}

func follow(t *testing.T, page, target string) error {
	if strings.Contains(target, "://") {
		return nil
	}
	file, anchor, _ := strings.Cut(target, "#")
	if file != "" {
		page = filepath.Join(filepath.Dir(page), file)
	}
	if _, err := os.Stat(page); err != nil || anchor == "" {
		return err
	}
	if !slices.ContainsFunc(heading.FindAllStringSubmatch(prose(t, page), -1), func(found []string) bool {
		return anchor == strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-")
	}) {
		return fmt.Errorf("%s names no heading", target)
	}
	return nil
}

// prose returns a page without its blocks of code.
func prose(t *testing.T, page string) string { return fenced.ReplaceAllString(read(t, page), "") }
