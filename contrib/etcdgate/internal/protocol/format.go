package protocol

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/permitgate/permitgate/contrib/etcdgate/internal/plan"
)

// Version is that of the stored format. It stands in each value and not in the
// keys, so that members of two versions meet instead of each taking the limit.
const Version = 1

// ErrUnreadable is matched by the error for any stored value that is not of this format.
var ErrUnreadable = errors.New("etcdgate: unreadable data in etcd")

// A Limit is the value of [LimitKey].
type Limit struct {
	Units int64 `json:"limit"`
	// Joined is the number in Join that last took effect, whatever SetLimit has done
	// since. It is 0 in a value that the first release wrote.
	Joined int64 `json:"joined,omitempty"`
	// Set says that Units is from SetLimit.
	Set bool `json:"set,omitempty"`
}

// A Record is the value of a [MemberKey].
type Record struct {
	plan.Member
	// Asked is the member's number in Join. It is 0 for a member of the first release.
	Asked int64 `json:"asked,omitempty"`
}

// A Shadow is the value of a [ShadowKey]. It is written with the member's record but
// has no lease, so it still tells of the share after etcd has ended the lease early.
type Shadow struct {
	Share int64 `json:"share"`
	TTL   int64 `json:"ttl"` // of the member's lease, in seconds
	Asked int64 `json:"asked"`
	// Stopwatch is a long lease that the member renews just before its own. So the
	// time that has run off it is at most the time since the member's last renewal.
	Stopwatch int64 `json:"stopwatch"`
}

// longestTTL is the most seconds that etcd grants. It fits a time.Duration.
const longestTTL = 9_000_000_000

type (
	versioned struct {
		Version int `json:"version"`
	}
	limitValue struct {
		versioned
		Limit
	}
	recordValue struct {
		versioned
		Record
	}
	shadowValue struct {
		versioned
		Shadow
	}
)

// Encode returns the value to store.
func (l Limit) Encode() string { return encode(limitValue{versioned{Version}, l}) }

// Encode returns the value to store.
func (r Record) Encode() string { return encode(recordValue{versioned{Version}, r}) }

// Encode returns the value to store.
func (s Shadow) Encode() string { return encode(shadowValue{versioned{Version}, s}) }

func encode[V limitValue | recordValue | shadowValue](value V) string {
	text, _ := json.Marshal(value) // these types cannot fail
	return string(text)
}

// missing stands in a required field until decoding overwrites it.
const missing = -1

func decodeLimit(e Entry) (Limit, error) {
	var v limitValue
	err := json.Unmarshal([]byte(e.Value), &v)
	if err := check(e, v.Version, err == nil && v.Units >= 1 && v.Joined >= 0); err != nil {
		return Limit{}, err
	}
	return v.Limit, nil
}

func decodeRecord(e Entry) (Record, error) {
	var v recordValue
	v.Member = plan.Member{Share: missing, Demand: missing, Heaviest: missing, Grain: missing, Pinned: missing, Turn: missing}
	err := json.Unmarshal([]byte(e.Value), &v)
	if err := check(e, v.Version, err == nil && min(v.Share, v.Demand, v.Heaviest, v.Grain, v.Pinned, v.Turn, v.Asked) >= 0); err != nil {
		return Record{}, err
	}
	return v.Record, nil
}

func decodeShadow(e Entry) (Shadow, error) {
	v := shadowValue{Shadow: Shadow{Share: missing}}
	err := json.Unmarshal([]byte(e.Value), &v)
	if err := check(e, v.Version, err == nil && min(v.Share, v.Asked, v.Stopwatch) >= 0 && v.TTL >= 1 && v.TTL <= longestTTL); err != nil {
		return Shadow{}, err
	}
	return v.Shadow, nil
}

// checkStray looks at a key that is none of this format's. Such a key does no harm,
// unless a newer format wrote it: then it may claim units in a way that is unknown here.
func checkStray(e Entry) error {
	var v versioned
	_ = json.Unmarshal([]byte(e.Value), &v) // what is not JSON has no version
	return check(e, max(v.Version, Version), true)
}

// check looks at the version first, since a newer value need not be valid as this one.
func check(e Entry, version int, valid bool) error {
	switch {
	case version > Version:
		return fmt.Errorf("%w: %q has format version %d, newer than this program's %d", ErrUnreadable, e.Key, version, Version)
	case version < Version || !valid:
		return fmt.Errorf("%w: %q is corrupt: %.100q", ErrUnreadable, e.Key, e.Value)
	}
	return nil
}
