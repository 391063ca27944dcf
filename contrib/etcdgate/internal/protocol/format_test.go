package protocol

import (
	"errors"
	"strings"
	"testing"

	"github.com/permitgate/permitgate/contrib/etcdgate/internal/plan"
)

// Members of different releases read each other's values, so these never change.
func TestVersion1IsAsDocumented(t *testing.T) {
	const (
		key    = "members/694d9b59f2a1c003"
		limit  = `{"version":1,"limit":30}`
		member = `{"version":1,"share":12,"demand":20,"heaviest":4,"grain":2,"pinned":0,"turn":7}`
	)
	m := plan.Member{Share: 12, Demand: 20, Heaviest: 4, Grain: 2, Turn: 7}
	if MemberKey(0x694d9b59f2a1c003) != key || EncodeLimit(30) != limit || EncodeMember(m) != member {
		t.Error("got", MemberKey(0x694d9b59f2a1c003), EncodeLimit(30), EncodeMember(m))
	}
	v := NewView(9, []Entry{{Key: key, Value: member, Revision: 9}, {Key: "limit", Value: limit, Revision: 2}})
	if got, _ := v.Limit(); got != 30 || v.get(key).member != m || v.Err() != nil {
		t.Errorf("read %+v", v)
	}
}

func TestUnknownFieldsOfThisVersionAreIgnored(t *testing.T) {
	if r := decode(Entry{Key: "limit", Value: `{"version":1,"limit":3,"note":"x"}`}); r.err != nil || r.limit != 3 {
		t.Errorf("read %+v", r)
	}
}

func TestAnUnreadableValueIsAnErrorThatNamesItsKeyAndWhy(t *testing.T) {
	for _, c := range []struct{ key, value, want string }{
		{"limit", ``, "corrupt"},
		{"limit", `30`, "corrupt"},
		{"limit", `null`, "corrupt"},
		{"limit", `{"limit":30}`, "corrupt"},
		{"limit", `{"version":1}`, "corrupt"},
		{"limit", `{"version":1,"limit":-1}`, "corrupt"},
		{"limit", `{"version":1,"limit":1.5}`, "corrupt"},
		{"limit", `{"version":1,"limit":9223372036854775808}`, "corrupt"},
		{"limit", `{"version":1,"limit":30} x`, "corrupt"},
		{"limit", strings.Repeat("x", 1<<20), "corrupt"},
		{"limit", `{"limit":{"soft":1},"version":2}`, "version 2, newer"},
		{"members/1", `{"version":1,"demand":0,"heaviest":0,"grain":0,"pinned":0,"turn":0}`, "corrupt"},
		{"members/1", `{"version":1,"share":-4,"demand":0,"heaviest":0,"grain":0,"pinned":0,"turn":0}`, "corrupt"},
		{"members/1", `{"version":3}`, "version 3, newer"},
		{"limits", `{"version":1,"limit":30}`, "no key"},
	} {
		err := decode(Entry{Key: c.key, Value: c.value}).err
		if !errors.Is(err, ErrUnreadable) || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), c.key) || len(err.Error()) > 300 {
			t.Errorf("%s = %.80q: got %.400v, want %q", c.key, c.value, err, c.want)
		}
	}
}
