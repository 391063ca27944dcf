package protocol

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/permitgate/permitgate/contrib/etcdgate/internal/plan"
)

// Members of different releases read each other's values, so these never change.
func TestVersion1IsAsDocumented(t *testing.T) {
	const lease = 0x694d9b59f2a1c003
	m := plan.Member{Share: 12, Demand: 20, Heaviest: 4, Grain: 2, Turn: 7}
	for _, c := range []struct {
		key, value string
		want       interface{ Encode() string }
	}{
		{"/limit", `{"version":1,"limit":30}`, Limit{Units: 30}},
		{"/limit", `{"version":1,"limit":30,"joined":20}`, Limit{Units: 30, Joined: 20}},
		{"/limit", `{"version":1,"limit":30,"joined":20,"set":true}`, Limit{Units: 30, Joined: 20, Set: true}},
		{"/members/694d9b59f2a1c003", `{"version":1,"share":12,"demand":20,"heaviest":4,"grain":2,"pinned":0,"turn":7}`, Record{Member: m}},
		{"/members/694d9b59f2a1c003", `{"version":1,"share":12,"demand":20,"heaviest":4,"grain":2,"pinned":0,"turn":7,"asked":20}`, Record{m, 20}},
		{".§/694d9b59f2a1c003", `{"version":1,"share":12,"ttl":10,"asked":20,"stopwatch":77}`, Shadow{12, 10, 20, 77}},
	} {
		v := NewView(9, []Entry{{Key: c.key, Value: c.value, Revision: 9}})
		var got any
		switch c.key {
		case LimitKey:
			got, _ = v.Limit()
		case MemberKey(lease):
			got = v.records.get(lease).value
		case ShadowKey(lease):
			got = v.orphans()[0].Shadow
		}
		if got != c.want || c.want.Encode() != c.value || v.Err() != nil {
			t.Errorf("%s = %s is read as %+v (%v), and written as %s", c.key, c.value, got, v.Err(), c.want.Encode())
		}
	}
}

func TestUnknownFieldsOfThisVersionAreIgnored(t *testing.T) {
	if limit, err := decodeLimit(Entry{Value: `{"version":1,"limit":3,"note":"x"}`}); err != nil || limit.Units != 3 {
		t.Errorf("read %+v, %v", limit, err)
	}
}

func TestAStrayKeyIsNoMemberAndNoError(t *testing.T) {
	claim := Record{Member: plan.Member{Share: 4}}.Encode()
	for _, key := range []string{
		"/", "/limit.bak", "/members/", "/members/1", "/members/694D9B59F2A1C003", "/members/694d9b59f2a1c003.bak",
		"/members/+94d9b59f2a1c003", "/members/0000000000000000", "/members/ffffffffffffffff", ".§/junk", ".é",
	} {
		for _, value := range []string{"", "30", "{", `{"version":"2"}`, claim} {
			if v := NewView(1, []Entry{{Key: key, Value: value, Revision: 1}}); v.Err() != nil || len(v.records)+len(v.shadows) > 0 {
				t.Errorf("%s = %s is read as %+v", key, value, v)
			}
		}
	}
}

// Whatever is stored, a view either reports it as unreadable, or holds values that the plan
// can take and that come back the same from the store.
func FuzzDecoding(f *testing.F) {
	record := Record{plan.Member{Share: 1, Demand: 2, Heaviest: 3, Grain: 4, Pinned: 5, Turn: 6}, 7}.Encode()
	for _, key := range []string{LimitKey, MemberKey(1), ShadowKey(1), "/limit.bak"} {
		for _, value := range []string{
			Limit{30, 20, true}.Encode(), record, Shadow{1, 10, 2, 3}.Encode(), "", "null", `{"version":2}`,
			`{"version":1,"limit":1e3,"share":-1}`, `{"VERSION":1,"limit":1,"joined":-1}`, `{"version":1,"share":1,"ttl":9223372036854775807}`,
			record + " x", strings.Replace(record, ":2", ":02", 1), strings.Replace(record, ":2", ":9223372036854775808", 1),
		} {
			f.Add(key, value)
		}
	}
	f.Fuzz(func(t *testing.T, key, value string) {
		v := NewView(1, []Entry{{Key: key, Value: value, Revision: 1}})
		if err := v.Err(); err != nil {
			if !errors.Is(err, ErrUnreadable) {
				t.Fatalf("the error is %v", err)
			}
			return
		}
		if limit, revision := v.Limit(); revision != 0 {
			if again, _ := decodeLimit(Entry{Value: limit.Encode()}); again != limit || limit.Units < 1 || limit.Joined < 0 {
				t.Fatalf("read %+v, and then %+v", limit, again)
			}
		}
		for _, row := range v.records {
			r := row.value.value
			again, _ := decodeRecord(Entry{Value: r.Encode()})
			if again != r || MemberKey(row.key) != key || min(r.Share, r.Demand, r.Heaviest, r.Grain, r.Pinned, r.Turn, r.Asked) < 0 {
				t.Fatalf("read %+v for lease %d, and then %+v", r, row.key, again)
			}
		}
		for _, o := range v.orphans() {
			if ShadowKey(o.lease) != key || o.Share < 0 || o.TTL < 0 || o.TTL > math.MaxInt64/int64(time.Second) {
				t.Fatalf("read %+v", o)
			}
		}
		m := New(10, ttl, v)
		if status := m.Decide(0); status.Share != 0 || status.Limit < 1 || len(m.Calls(0, 0)) == 0 {
			t.Fatalf("a new member is at %+v, or makes no call", status)
		}
	})
}

func TestAnUnreadableValueIsAnErrorThatNamesItsKeyAndWhy(t *testing.T) {
	for _, c := range []struct{ key, value, want string }{
		{"/limit", ``, "corrupt"},
		{"/limit", `30`, "corrupt"},
		{"/limit", `null`, "corrupt"},
		{"/limit", `{"limit":30}`, "corrupt"},
		{"/limit", `{"version":1}`, "corrupt"},
		{"/limit", `{"version":1,"limit":-1}`, "corrupt"},
		{"/limit", `{"version":1,"limit":1.5}`, "corrupt"},
		{"/limit", `{"version":1,"limit":9223372036854775808}`, "corrupt"},
		{"/limit", `{"version":1,"limit":30} x`, "corrupt"},
		{"/limit", strings.Repeat("x", 1<<20), "corrupt"},
		{"/limit", `{"limit":{"soft":1},"version":2}`, "version 2, newer"},
		{"/members/0000000000000001", `{"version":1,"demand":0,"heaviest":0,"grain":0,"pinned":0,"turn":0}`, "corrupt"},
		{"/members/0000000000000001", `{"version":1,"share":-4,"demand":0,"heaviest":0,"grain":0,"pinned":0,"turn":0}`, "corrupt"},
		{"/members/0000000000000001", `{"version":3}`, "version 3, newer"},
		{"/limit", `{"version":1,"limit":30,"joined":-1}`, "corrupt"},
		{"/limits", `{"version":2,"limit":30}`, "version 2, newer"},
	} {
		v := NewView(1, []Entry{{Key: c.key, Value: c.value, Revision: 1}})
		err := v.Err()
		if !errors.Is(err, ErrUnreadable) || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), c.key) || len(err.Error()) > 300 {
			t.Errorf("%s = %.80q: got %.400v, want %q", c.key, c.value, err, c.want)
		}
	}
}

// A restored store can have another value at a revision that the member has seen.
func TestAReplyReusesOnlyTheRecordsWhoseTextIsUnchanged(t *testing.T) {
	entry := func(lease, share, revision int64) Entry {
		return Entry{Key: MemberKey(lease), Value: Record{Member: plan.Member{Share: share}}.Encode(), Revision: revision, Lease: revision}
	}
	c := Call{known: NewView(5, []Entry{entry(1, 10, 4), entry(2, 20, 5)}).records}
	now := []Entry{entry(1, 10, 6), entry(2, 21, 5), {Key: MemberKey(3), Revision: 6}}
	got, want := c.View(6, now), NewView(6, now)
	if !slices.Equal(got.records[:2], want.records[:2]) || got.Err() == nil {
		t.Errorf("read %+v, want %+v", got.records, want.records)
	}
}
