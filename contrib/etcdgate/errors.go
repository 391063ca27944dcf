package etcdgate

import (
	"errors"
	"fmt"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/contrib/etcdgate/internal/protocol"
)

var (
	// ErrCutOff means that the member cannot be sure of its share: its lease may have
	// ended, or etcd was restored to before its claim. It is the [context.Cause] of the
	// work that was cancelled for that reason.
	ErrCutOff = errors.New("etcdgate: cut off from etcd")
	// ErrStalled means that the member has its lease, but cannot get the share that it
	// should: its writes keep failing, as when etcd is out of space, or others do not
	// give up the units. The error in a [Snapshot] matches it, and says which.
	ErrStalled = errors.New("etcdgate: the member cannot get its share")
	// ErrUnreadable means that a key of this name is corrupt, or of a newer format.
	// The error returned matches it, and says which key and why.
	ErrUnreadable = protocol.ErrUnreadable
)

// These refuse the callers of a member that has no prospect of a share for them. They match
// permitgate.ErrUnavailable, so that middleware and metrics treat them as overload.
var (
	errRefusedCutOff  = fmt.Errorf("%w: %w", ErrCutOff, permitgate.ErrUnavailable)
	errRefusedStalled = fmt.Errorf("%w: %w", ErrStalled, permitgate.ErrUnavailable)
)

// refusalOf returns the error for callers that outweigh the share, or nil if they wait.
func refusalOf(s protocol.Status) error {
	switch {
	case s.Unreadable != nil:
		return s.Unreadable
	case !s.Hopeless:
		return nil
	case s.Joined:
		return errRefusedStalled
	default:
		return errRefusedCutOff
	}
}

// withFailure adds what etcd's client last said, if anything, to err.
func withFailure(err error, failure string) error {
	if failure == "" {
		return err
	}
	return fmt.Errorf("%w (the last call to etcd: %s)", err, failure)
}
