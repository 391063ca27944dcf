package protocol

import (
	"fmt"
	"strconv"
	"strings"
)

// Keys are written here without the stem that all the keys of one name share.
//
// Members of the first release stop at any key below "/" that they do not know, so
// shadows stand just before it. An escaped name is ASCII and "§" is not, so no key
// of another name falls between FirstKey and EndOfKeys.
const (
	LimitKey      = "/limit"
	membersPrefix = "/members/"
	shadowsPrefix = FirstKey + "/"

	FirstKey  = ".§"
	EndOfKeys = "0" // the byte after "/"
)

// MemberKey returns the key of the member that has the lease.
func MemberKey(lease int64) string { return fmt.Sprintf("%s%016x", membersPrefix, lease) }

// ShadowKey returns the key of that member's [Shadow].
func ShadowKey(lease int64) string { return fmt.Sprintf("%s%016x", shadowsPrefix, lease) }

// leaseIn returns the lease that the key names, if the key is the prefix and then
// exactly what [MemberKey] or [ShadowKey] would write.
func leaseIn(key, prefix string) (lease int64, ok bool) {
	digits, ok := strings.CutPrefix(key, prefix)
	if !ok || len(digits) != 16 || digits != strings.ToLower(digits) {
		return 0, false
	}
	id, err := strconv.ParseUint(digits, 16, 63)
	return int64(id), err == nil && id != 0
}
