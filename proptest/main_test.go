package proptest

import (
	"flag"
	"os"
	"strconv"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	// The command line is parsed later, and overrides these.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.steps": "50", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/permitgate/permitgate/proptest.leak"))
}

// setFlag changes a flag until the test ends.
func setFlag(t *testing.T, name, value string) {
	old := flag.Lookup(name).Value.String()
	set := func(value string) {
		if err := flag.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
	set(value)
	t.Cleanup(func() { set(old) })
}

// inFull is for a test that says what rapid's scripts reach. Under -short, rapid
// writes a fifth as many, of half the length.
func inFull(t *testing.T) { setFlag(t, "test.short", "false") }

// soak runs round once. If the environment variable of that name is set, it
// goes on with new seeds until the rounds have counted that many.
func soak(t *testing.T, variable, unit string, round func(seed uint64) (counted int, err error)) {
	t.Helper()
	target := 0
	if text := os.Getenv(variable); text != "" {
		var err error
		if target, err = strconv.Atoi(text); err != nil {
			t.Fatalf("%s: %v", variable, err)
		}
	}
	total, start, shown := 0, time.Now(), time.Now()
	for seed := rapidFlag[uint64]("seed"); ; seed += 1 << 32 { // rapid uses the seeds just above the one given
		setFlag(t, "rapid.seed", strconv.FormatUint(seed, 10))
		counted, err := round(seed)
		if err != nil {
			t.Fatalf("%v\nreplay: go test ./proptest -run '^%s$' -rapid.seed=%d", err, t.Name(), seed)
		}
		if total += counted; total >= target {
			break
		}
		if time.Since(shown) > 10*time.Second {
			t.Logf("%d of %d %s", total, target, unit)
			shown = time.Now()
		}
	}
	t.Logf("counted %d %s in %v", total, unit, time.Since(start).Round(time.Millisecond))
}

func mustKit(t *testing.T, s Subject) *kit {
	t.Helper()
	k, err := newKit(t, s)
	if err != nil {
		t.Fatal(err)
	}
	return k
}
