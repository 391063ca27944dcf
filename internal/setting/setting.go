// Package setting checks arguments and options, with one wording for every
// package.
package setting

import (
	"errors"
	"fmt"
	"time"
)

// ErrInvalid is permitgate.ErrInvalidConfig.
var ErrInvalid = errors.New("permitgate: invalid configuration")

// Invalid returns an error that matches ErrInvalid and gives the cause.
func Invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

// AtLeast checks a count.
func AtLeast[N int | int64](name string, value, least N) error {
	if value < least {
		return Invalid("%s must be at least %d, got %d", name, least, value)
	}
	return nil
}

// Positive checks a duration or an amount.
func Positive[N int64 | time.Duration](name string, value N) error {
	if value <= 0 {
		return Invalid("%s must be positive, got %v", name, value)
	}
	return nil
}

// Apply runs the options on c, and stops at one that is nil or fails.
func Apply[C any, O ~func(*C) error](c *C, opts []O) error {
	for i, opt := range opts {
		if opt == nil {
			return Invalid("option %d of %d is nil", i+1, len(opts))
		}
		if err := opt(c); err != nil {
			return err
		}
	}
	return nil
}
