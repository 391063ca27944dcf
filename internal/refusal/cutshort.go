package refusal

import "context"

// CutShort is the cause of a context that an integration has ended, to stop a wait on
// its own account. It holds the refusal that the caller gets.
type CutShort struct{ Err error }

func (c CutShort) Error() string { return c.Err.Error() }

// Refusal is how Observed knows such a cause. grpcgate has a type of its own with this
// method, since another module should not depend on an internal package.
func (c CutShort) Refusal() error { return c.Err }

// Observed returns what observers are told of a call that failed with err. They would
// take a bare context's error for a caller that has left, and miss the overload.
func Observed(ctx context.Context, err error) error {
	if err == context.Canceled || err == context.DeadlineExceeded {
		if cause, ok := context.Cause(ctx).(interface{ Refusal() error }); ok {
			return cause.Refusal()
		}
	}
	return err
}
