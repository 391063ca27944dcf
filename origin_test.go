package permitgate_test

import (
	"context"
	"fmt"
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
	"Priority=1, Age=1":                    "",
	"priority=1, age=1, priority=2, age=2": "",

	"priority=1, age=1, " + strings.Repeat("x", 109): "priority=1, age=1",
	"priority=1, age=1, " + strings.Repeat("x", 110): "",
}

func TestParseOriginIgnoresWhatIsMalformedOrAbsurd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for text, want := range originTexts {
			origin, ok := permitgate.ParseOrigin(text)
			if ok != (want != "") || ok && origin.Encode() != want || !ok && origin != (permitgate.Origin{}) {
				t.Errorf("%q reads as %q, %v; want %q", text, origin.Encode(), ok, want)
			}
		}
	})
}

func FuzzParseOrigin(f *testing.F) {
	for text := range originTexts {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		synctest.Test(t, func(t *testing.T) {
			origin, ok := permitgate.ParseOrigin(text)
			if !ok {
				wantEqual(t, "the origin of ignored text", origin, permitgate.Origin{})
				return
			}
			age := time.Since(origin.Began)
			if len(text) > 128 || age < 0 || age > time.Hour {
				t.Fatalf("%q gives an age of %v", text, age)
			}
			// Each number has to be in the text, and not be what is left of one that overflowed.
			digits := strings.TrimPrefix(fmt.Sprint(origin.Priority), "-")
			for _, member := range []string{"priority=[+-]?0*" + digits, fmt.Sprint("age=0*", age.Milliseconds())} {
				if !regexp.MustCompile(`(^|,)[ \t]*` + member + `[ \t]*(,|$)`).MatchString(text) {
					t.Fatalf("%q reads as %q", text, origin.Encode())
				}
			}
			again, _ := permitgate.ParseOrigin(origin.Encode())
			wantEqual(t, "the origin after another hop", again, origin)
		})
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
