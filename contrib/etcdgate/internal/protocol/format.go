package protocol

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/permitgate/permitgate/contrib/etcdgate/internal/plan"
)

// Version is that of the stored format. It stands in each value and not in the
// keys, so that members of two versions meet instead of each taking the limit.
const Version = 1

// Keys, below the prefix of one name.
const (
	LimitKey      = "limit"
	membersPrefix = "members/"
)

// ErrUnreadable is matched by the error for any stored value that is not of this format.
var ErrUnreadable = errors.New("etcdgate: unreadable data in etcd")

// MemberKey returns the key of the member that has the lease.
func MemberKey(lease int64) string { return fmt.Sprintf("%s%016x", membersPrefix, lease) }

type limitValue struct {
	Version int   `json:"version"`
	Limit   int64 `json:"limit"`
}

type memberValue struct {
	Version int `json:"version"`
	plan.Member
}

// EncodeLimit returns the value of [LimitKey].
func EncodeLimit(limit int64) string { return encode(limitValue{Version, limit}) }

// EncodeMember returns the value of a [MemberKey].
func EncodeMember(m plan.Member) string { return encode(memberValue{Version, m}) }

func encode[V limitValue | memberValue](value V) string {
	text, _ := json.Marshal(value) // integers cannot fail
	return string(text)
}

// A record is one key, decoded.
type record struct {
	key      string
	revision int64
	limit    int64       // of LimitKey
	member   plan.Member // of a MemberKey
	err      error       // if set, the two above are zero
}

func decode(e Entry) record {
	r := record{key: e.Key, revision: e.Revision}
	var err error
	switch {
	case e.Key == LimitKey:
		r.limit, err = decodeLimit(e.Value)
	case strings.HasPrefix(e.Key, membersPrefix):
		r.member, err = decodeMember(e.Value)
	default:
		err = errors.New("is no key of this format")
	}
	if err != nil {
		r.err = fmt.Errorf("%w: %q %w", ErrUnreadable, e.Key, err)
	}
	return r
}

func decodeLimit(text string) (int64, error) {
	var v limitValue
	err := json.Unmarshal([]byte(text), &v)
	if err := check(text, v.Version, err == nil && v.Limit >= 1); err != nil {
		return 0, err
	}
	return v.Limit, nil
}

func decodeMember(text string) (plan.Member, error) {
	const missing = -1
	v := memberValue{Member: plan.Member{Share: missing, Demand: missing, Heaviest: missing, Grain: missing, Pinned: missing, Turn: missing}}
	err := json.Unmarshal([]byte(text), &v)
	if err := check(text, v.Version, err == nil && min(v.Share, v.Demand, v.Heaviest, v.Grain, v.Pinned, v.Turn) >= 0); err != nil {
		return plan.Member{}, err
	}
	return v.Member, nil
}

// check looks at the version first, since a newer value need not be valid as this one.
func check(text string, version int, valid bool) error {
	switch {
	case version > Version:
		return fmt.Errorf("has format version %d, newer than this program's %d", version, Version)
	case version < Version || !valid:
		return fmt.Errorf("is corrupt: %.100q", text)
	}
	return nil
}
