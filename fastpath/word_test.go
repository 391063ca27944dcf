package fastpath_test

import (
	"fmt"
	"math"
	"testing"

	"go.uber.org/goleak"

	"github.com/permitgate/permitgate/fastpath"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestSealingKeepsAnyValueAndStopsEverySwap(t *testing.T) {
	for _, value := range []int64{0, 1, math.MaxInt64} {
		var w fastpath.Word
		if !w.CompareAndSwap(0, value) || w.Load() != value {
			t.Fatalf("an open word did not take %d", value)
		}
		if final := w.Seal(); final != value {
			t.Errorf("Seal() = %d, want %d", final, value)
		}
		if w.CompareAndSwap(value, 2) {
			t.Errorf("a word sealed at %d was swapped", value)
		}
		if bits := w.Load(); bits >= 0 || bits&math.MaxInt64 != value {
			t.Errorf("a word sealed at %d loads as %#x", value, bits)
		}
	}
}

func ExampleWord() {
	var held fastpath.Word
	fmt.Println(held.CompareAndSwap(0, 3), held.Seal(), held.CompareAndSwap(3, 4))
	// Output: true 3 false
}
