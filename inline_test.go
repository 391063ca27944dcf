package permitgate_test

import (
	"os/exec"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/permitgate/permitgate"
)

// With any other size, Run on a limiter that wraps a gate takes a third longer on amd64.
func TestAGrantIsAMultipleOf16Bytes(t *testing.T) {
	if size := reflect.TypeFor[permitgate.Grant]().Size(); strconv.IntSize == 64 && size%16 != 0 {
		t.Errorf("a Grant has %d bytes; adjust its padding", size)
	}
}

// Some of these are within a few points of the compiler's budget. Losing one
// breaks no other test, and costs every uncontended call a tenth of its speed or
// an allocation.
func TestTheFastPathsInline(t *testing.T) {
	build := exec.CommandContext(t.Context(), "go", "build", "-gcflags=-m", ".", "./actor")
	out, err := build.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, method := range []string{
		"(*Engine).FastAcquire", "(*Engine).FastRefuse", "(*Engine).FastRelease",
		"(*Gate).Acquire", "(*Gate).AcquireN", "(*Gate).TryAcquire", "(*Gate).TryAcquireN",
		"(*Gate).Do", "(*Gate).DoN", "(*Gate).plain", "(*Cap).take", "(*Cap).Admit", "Acquire",
	} {
		if !strings.Contains(string(out), ": can inline "+method+"\n") {
			t.Errorf("%s does not inline; go build -gcflags=-m=2 gives its cost", method)
		}
	}
}
