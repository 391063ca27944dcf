package refusal

import "context"

// DryRunKey has a value in the context of a call that only stands in for a real one.
type DryRunKey struct{}

// InDryRun reports whether a refusal under ctx turns nobody away.
func InDryRun(ctx context.Context) bool { return ctx.Value(DryRunKey{}) != nil }
