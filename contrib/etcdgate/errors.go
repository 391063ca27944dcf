package etcdgate

import (
	"errors"
	"fmt"

	"github.com/permitgate/permitgate/contrib/etcdgate/internal/protocol"
)

var (
	// ErrCutOff means that the member cannot be sure of its lease. It is the
	// [context.Cause] of the work that was cancelled for that reason.
	ErrCutOff = errors.New("etcdgate: cut off from etcd")
	// ErrUnreadable means that a key of this name is corrupt, or of a newer format.
	// The error returned matches it, and says which key and why.
	ErrUnreadable = protocol.ErrUnreadable
)

// withFailure adds what etcd's client last said, if anything, to err.
func withFailure(err error, failure string) error {
	if failure == "" {
		return err
	}
	return fmt.Errorf("%w (the last call to etcd: %s)", err, failure)
}
