package telemetry_test

import (
	"os"
	"reflect"
	"regexp"
	"slices"
	"testing"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/telemetry"
)

func TestEveryOutcomeIsListedOnce(t *testing.T) {
	var want []string
	for _, name := range regexp.MustCompile(`(?m)^\t(?:\{|return )"(\w+)"`).FindAllSubmatch(must(os.ReadFile("../outcome.go")), -1) {
		want = append(want, string(name[1]))
	}
	slices.Sort(want)
	if got := slices.Sorted(slices.Values(telemetry.Outcomes())); !slices.Equal(got, want) {
		t.Errorf("got %v, but OutcomeOf has %v", got, want)
	}
}

func TestEveryFigureOfALimiterIsExactlyOneLevel(t *testing.T) {
	for field := range reflect.TypeFor[permitgate.Levels]().Fields() {
		var levels permitgate.Levels
		figure := reflect.ValueOf(&levels).Elem().FieldByIndex(field.Index)
		if !figure.CanInt() {
			continue
		}
		figure.SetInt(7)
		var readers []string
		for _, level := range telemetry.Levels() {
			if value, ok := level.Read(levels); ok && value == 7 {
				readers = append(readers, level.Name)
			}
		}
		if len(readers) != 1 {
			t.Errorf("%s is read by %v", field.Name, readers)
		}
	}
}
