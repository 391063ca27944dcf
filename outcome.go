package permitgate

import (
	"context"
	"errors"

	"github.com/permitgate/permitgate/internal/refusal"
)

// outcomes is searched in order, so an error stands before any that it may match.
var outcomes = [...]struct {
	name string
	err  error
}{
	{"admitted", nil},
	{"reset", ErrReset},
	{"key_limit", ErrKeyLimit},
	{"shed", ErrShed},
	{"unavailable", ErrUnavailable},
	{"queue_full", ErrQueueFull},
	{"wait_timeout", ErrWaitTimeout},
	{"limit_exceeded", ErrLimitExceeded},
	{"too_many_keys", refusal.ErrTooManyKeys},
	{"canceled", context.Canceled},
	{"deadline_exceeded", context.DeadlineExceeded},
	{"closed", ErrClosed},
	{"too_heavy", ErrTooHeavy},
	{"invalid_weight", ErrInvalidWeight},
	{"duplicate_id", refusal.ErrDuplicateID},
}

// OutcomeOf names how an acquire ended, for a log or a metric's label. Nil is
// "admitted". An error is the first of these that it matches: "reset",
// "key_limit", "shed", "unavailable", "queue_full", "wait_timeout",
// "limit_exceeded", "too_many_keys", "canceled", "deadline_exceeded", "closed",
// "too_heavy", "invalid_weight", "duplicate_id", or else "other". Names may be
// added for new errors.
func OutcomeOf(err error) string {
	// Most errors are one of these themselves, and == is far quicker than errors.Is.
	for _, o := range &outcomes {
		if err == o.err {
			return o.name
		}
	}
	for _, o := range &outcomes {
		if errors.Is(err, o.err) {
			return o.name
		}
	}
	return "other"
}
