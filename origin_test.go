package permitgate_test

import (
	"context"
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
)

func TestBeginReplacesAnEarlierMarkAndKeepsTheRestOfItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type key struct{}
		outer, cancel := context.WithCancel(context.WithValue(t.Context(), key{}, "kept"))
		wantEqual(t, "the origin with no mark", permitgate.OriginOf(outer), permitgate.Origin{})
		first := permitgate.Begin(outer, permitgate.PriorityHigh)
		time.Sleep(time.Second)
		second := permitgate.Begin(first, permitgate.PriorityNormal)
		wantEqual(t, "the first origin", permitgate.OriginOf(first).Encode(), "priority=64, age=1000")
		wantEqual(t, "the second origin", permitgate.OriginOf(second), permitgate.Origin{Began: time.Now()})
		wantEqual(t, "another value", second.Value(key{}), any("kept"))
		cancel()
		wantError(t, second.Err(), context.Canceled)
	})
}

func TestEncodeKeepsTheAgeWithinWhatParseOriginTakes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for want, began := range map[string]time.Time{
			"priority=-128, age=3600000": time.Now().Add(-48 * time.Hour),
			"priority=-128, age=1":       time.Now().Add(-1999 * time.Microsecond),
			"priority=-128, age=0":       time.Now().Add(time.Minute),
		} {
			wantEqual(t, "the text", permitgate.Origin{Priority: -128, Began: began}.Encode(), want)
		}
		wantEqual(t, "the text with no start", permitgate.Origin{Priority: 1}.Encode(), "priority=1, age=0")
	})
}

// originTexts has what each text reads as, or nothing if it is to be ignored.
var originTexts = map[string]string{
	"priority=64, age=250":             "priority=64, age=250",
	"priority=+007, age=010":           "priority=7, age=10",
	"age=0,priority=-128":              "priority=-128, age=0",
	"\tpriority=127 , age=3600000 ":    "priority=127, age=3600000",
	"priority=1, hops=3, age=2, later": "priority=1, age=2",

	"":                                     "",
	"64":                                   "",
	"priority=64":                          "",
	"age=250":                              "",
	"priority=128, age=0":                  "",
	"priority=-129, age=0":                 "",
	"priority=1, age=-1":                   "",
	"priority=1, age=1.5":                  "",
	"priority=1, age=3600001":              "",
	"priority=1, age=18446744073709551617": "",
	"priority=0x1, age=1":                  "",
	"priority=1, age=":                     "",
	"priority=1,, age=1":                   "",
	"priority=1, =2, age=1":                "",
	"priority=1, age=1, age=1":             "",
	"priority=1, priority=1, age=1":        "",
	"priority=1, age=+1":                   "",
	"Priority=1, Age=1":                    "",
	"priority=1, age=1, priority=2, age=2": "",

	"priority=1, age=1, " + strings.Repeat("x", 109): "priority=1, age=1",
	"priority=1, age=1, " + strings.Repeat("x", 110): "",
}

func wantOrigin(t *testing.T, text, want string) {
	t.Helper()
	origin, ok := permitgate.ParseOrigin(text)
	if ok != (want != "") || ok && origin.Encode() != want || !ok && origin != (permitgate.Origin{}) {
		t.Errorf("%q reads as %q, %v; want %q", text, origin.Encode(), ok, want)
	}
}

func TestParseOriginIgnoresWhatIsMalformedOrAbsurd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for text, want := range originTexts {
			wantOrigin(t, text, want)
		}
	})
}

var (
	originMember = regexp.MustCompile(`(?s)^[ \t]*([^=]*?)(?:=(.*?))?[ \t]*$`)
	originRanges = map[string]struct {
		digits      *regexp.Regexp
		least, most int64
	}{
		"priority": {regexp.MustCompile(`^[+-]?[0-9]+$`), -128, 127},
		"age":      {regexp.MustCompile(`^[0-9]+$`), 0, 3600000},
	}
)

// readAsTheGuideSays is the oracle of ParseOrigin, and gives its answers as originTexts does.
// Its numbers cannot overflow.
func readAsTheGuideSays(text string) string {
	values := map[string]*big.Int{}
	for member := range strings.SplitSeq(text, ",") {
		parts := originMember.FindStringSubmatch(member)
		name, value := parts[1], parts[2]
		if name == "" {
			return ""
		}
		r, known := originRanges[name]
		if !known {
			continue
		}
		n, _ := new(big.Int).SetString(value, 10)
		if values[name] != nil || !r.digits.MatchString(value) || n.Cmp(big.NewInt(r.least)) < 0 || n.Cmp(big.NewInt(r.most)) > 0 {
			return ""
		}
		values[name] = n
	}
	if len(text) > 128 || len(values) < 2 {
		return ""
	}
	return fmt.Sprintf("priority=%v, age=%v", values["priority"], values["age"])
}

func FuzzParseOrigin(f *testing.F) {
	for text := range originTexts {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		synctest.Test(t, func(t *testing.T) { wantOrigin(t, text, readAsTheGuideSays(text)) })
	})
}

func ExampleBegin() {
	database, _ := permitgate.New(8, permitgate.WithShedding(), permitgate.WithObserver(permitgate.Observer{
		OnAdmit: func(e permitgate.AdmitEvent) { fmt.Println("admitted at priority", e.Priority) },
	}))
	query := func(context.Context) error { return nil }
	ctx := context.Background()

	ctx = permitgate.Begin(ctx, permitgate.PriorityHigh)
	err := database.Do(ctx, query) // at high priority, as is any other call under ctx
	fmt.Println(err)
	// Output:
	// admitted at priority 64
	// <nil>
}
