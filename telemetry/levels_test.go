package telemetry_test

import (
	"testing"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/telemetry"
)

func TestADryRunHasLevelsOnlyAroundOneLimiterThatHasThem(t *testing.T) {
	slots, _ := permitgate.NewCap(1)
	observed, _ := telemetry.Observe(slots, permitgate.Observer{})
	chain := permitgate.Chain(slots, observed)
	for name, c := range map[string]struct {
		limiter permitgate.Leveler
		want    bool
	}{
		"a cap":                  {slots, true},
		"a dry run of a wrapper": {permitgate.DryRun(observed), true},
		"a dry run of a chain":   {permitgate.DryRun(chain), false},
		"a dry run of that":      {permitgate.DryRun(permitgate.DryRun(chain)), false},
		"a dry run of no limit":  {permitgate.DryRun(permitgate.Chain()), false},
	} {
		if got := telemetry.HasLevels(c.limiter); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
