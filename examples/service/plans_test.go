package main

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// readChanged reads the shipped plans with one piece of text replaced.
func readChanged(t *testing.T, old, replacement string) (*plans, error) {
	t.Helper()
	shipped, err := os.ReadFile(parseFlags(nil).plans)
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "plans.json")
	if err := os.WriteFile(path, []byte(strings.Replace(string(shipped), old, replacement, 1)), 0o600); err != nil {
		t.Fatal(err)
	}
	return readPlans(path)
}

func TestTheShippedPlansAreReadWithOrWithoutAByteOrderMark(t *testing.T) {
	p, err := readChanged(t, "", "")
	if err != nil || p.tierName("acme") != "enterprise" || p.tierName("anyone") != "free" || p.minTotal() != 1 {
		t.Errorf("got %+v, %v", p, err)
	}
	if marked, err := readChanged(t, "", "\uFEFF"); err != nil || !reflect.DeepEqual(marked, p) {
		t.Errorf("with the mark, got %+v, %v", marked, err)
	}
}

func TestAMistakeInThePlansIsRefusedWithItsPlace(t *testing.T) {
	for _, c := range []struct{ old, replacement, line, cause string }{
		{`"bolt"`, `"acme"`, "12", `duplicate object member name "acme"`},
		{`"total": 200,`, `"total": 200, "TOTAL": 9,`, "3", `unknown object member name "TOTAL"`},
		{`"bolt"`, "\"m\xfcller\"", "12", "invalid UTF-8"},
		{`"bolt"`, `"bolt "`, "12", `"bolt " begins or ends with white space`},
		{`"bolt": "pro"`, "\"bolt\": \"\u00a0pro\"", "12", "begins or ends with white space"},
		{`"share": 3`, `"shares": 3`, "6", `unknown object member name "shares"`},
		{`"share": 3`, `"share": 1.5`, "6", "/tiers/pro/share"},
		{`"share": 3`, `"share": three`, "6", "invalid character"},
		{"  }\n}", "  }\n}}", "14", "after top-level value"},
	} {
		_, err := readChanged(t, c.old, c.replacement)
		if err == nil || !strings.Contains(err.Error(), "plans.json: line "+c.line+":") || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%s: got %v, want line %s and %s", c.replacement, err, c.line, c.cause)
		}
	}
}
