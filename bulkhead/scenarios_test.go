//go:build explore

package bulkhead_test

import (
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead/internal/model"
)

// A scenario's calls are separated by semicolons. One that may wait or hold has
// an id, as in "acquire #3 a", which a weight and a priority may follow. The keys
// a and d share a shard, and b and c have their own.
type scenario struct {
	name    string
	config  model.Config
	scene   string   // calls that each come to rest in turn
	callers []string // these race, as threads A, B and C, with those of the scene that still wait
}

func scene(name string, c model.Config, scene string, callers ...string) scenario {
	return scenario{name, c, scene, callers}
}

// limited has a capacity of 1 for each key, and no total if that is 0.
func limited(total int64, changes ...func(*model.Config)) model.Config {
	one := model.Limit{Capacity: 1, QueueCapacity: 2, MaxBypass: permitgate.Unbounded}
	c := model.Config{Key: one, Total: one, HasTotal: total > 0, MaxKeys: 3}
	c.Total.Capacity = total
	for _, change := range changes {
		change(&c)
	}
	return c
}

func oneKey(c *model.Config)   { c.MaxKeys = 1 }
func twoKeys(c *model.Config)  { c.MaxKeys = 2 }
func twoUnits(c *model.Config) { c.Key.Capacity = 2 }
func onePlace(c *model.Config) { c.Key.QueueCapacity, c.Total.QueueCapacity = 1, 1 }
func fairly(c *model.Config)   { c.FairShare = true }
func timed(c *model.Config)    { c.MaxWait = time.Second }

const (
	held     = "try #1 a"
	atKey    = held + "; acquire #2 a"
	atTotal  = held + "; acquire #2 b"
	atBoth   = atTotal + "; acquire #3 a" // releasing #1 admits #2, and moves #3 to the total
	twoHolds = held + "; try #2 b"
)

var scenarios = []scenario{
	scene("two tries for a new key", limited(0), "", "try #1 a", "try #2 a; look a"),
	scene("two keys for the last unit", limited(1), "", "try #1 a; look a", "try #2 b; look b"),
	scene("two keys for the last place", limited(0, oneKey), "", "try #1 a", "try #2 b"),
	scene("an acquire against its key's eviction", limited(0), held, "release #1; try #3 a", "acquire #2 a"),
	scene("an eviction against a key that takes over the partition", limited(2), held, "release #1; try #3 d", "acquire #2 a; look a"),
	scene("an acquire against the actor's eviction", limited(0), atKey, "cancel #2; release #1", "acquire #3 a; look a"),
	scene("a new key after a release that is on its way", limited(1, twoKeys), atTotal, "release #1; acquire #3 c"),

	scene("an acquire against a release at the total", limited(1), held, "release #1", "acquire #2 b"),
	scene("a try after a release that is on its way", limited(2), twoHolds+"; acquire #3 c", "release #1; release #2; try #4 b; look a"),
	scene("a try for what a release owes a waiter", limited(2, twoUnits), held+"; acquire #2 a 2", "release #1; try #3 b"),
	scene("a release against the total's reopening", limited(2), twoHolds+"; acquire #3 c", "cancel #3", "release #1; try #4 a"),
	scene("a refusal against a turn that changes both stages", limited(1, onePlace), atTotal, "cancel #2", "acquire #3 b"),
	scene("a cancel against a grant", limited(0), atKey, "release #1; try #3 a", "cancel #2"),
	scene("a cancel against a move", limited(1), atBoth, "release #1; look a", "cancel #3"),
	scene("a priority that puts out against a grant", limited(1, onePlace), atTotal, "release #1", "acquire #3 c 1 5"),
	scene("a timeout against a grant", limited(1, timed), atTotal, "release #1", "sleep"),
	scene("a timeout against a move", limited(1, timed), atBoth, "release #1", "sleep"),
	scene("a fair grant against a poorer newcomer", limited(2, twoUnits, fairly), held+"; try #2 a; acquire #3 a", "release #1", "acquire #4 b"),

	scene("a new key against a close", limited(0), "", "acquire #1 a", "close; look a; try #2 b"),
	scene("an acquire against a close", limited(1), held, "acquire #2 b", "close; release #1"),
	scene("a try against a close", limited(1), held, "try #2 b", "close; release #1"),
	scene("a try that sees a close's work", limited(2), atKey, "close", "await #2; try #3 b"),
	scene("a look against a close", limited(0), atKey, "close", "look a; look b"),
	scene("a move against a close", limited(1), atBoth, "release #1", "close"),

	scene("an acquire against a reset", limited(1), atTotal, "acquire #3 b", "reset"),
	scene("a move against a reset", limited(1), atBoth, "release #1", "reset; look a"),

	scene("an acquire against a drain", limited(0), "", "acquire #1 a", "drain #2; look a"),
	scene("a drain against work that hops between keys", limited(0), held, "try #2 c; release #1", "drain #3"),
	scene("a drain and an idle instant", limited(1), held+"; drain #2", "release #1; try #3 b"),
	scene("a drain frees the key", limited(0, oneKey), held, "release #1", "drain #2; try #3 b"),
	scene("a drain that gives up against a release", limited(1), held+"; drain #2", "cancel #2", "release #1; try #3 a"),

	scene("an acquire against a growth", limited(0), held, "acquire #2 a", "resize 2; look a"),
	scene("a try against a shrink", limited(0, twoUnits), held, "try #2 a", "resize 1; look a"),
	scene("a try against a shrink and a release", limited(1), held, "try #2 b", "resize 0; release #1"),
	scene("two keys see one resize", limited(0, twoUnits), "try #1 a 2; acquire #2 a", "resize 3", "look a; look b"),
	scene("two refusals see one resize", limited(0, twoUnits), "try #1 a 2; acquire #2 a", "resize 1", "try #3 b 2; try #4 a 2"),
	scene("an acquire against the total's growth", limited(1), held, "acquire #2 b", "total 2"),
	scene("a try against the total's shrink", limited(2), held, "try #2 b", "total 1; release #1; try #3 c"),
	scene("a heavy acquire against the total's shrink", limited(2, twoUnits), held, "acquire #2 a 2", "total 1"),

	scene("a new key against a refresh", limited(0), "", "try #1 a", "set a 2; refresh; look a"),
	scene("a new key against two refreshes", limited(0), "", "try #1 a", "refresh; set a 2; refresh; look a"),
	scene("an acquire against a refresh", limited(0), held+"; set a 2", "acquire #2 a", "refresh"),
	scene("a refresh against an eviction", limited(0), held, "release #1; try #2 d; look d", "set a 2; refresh"),
	scene("two refreshes", limited(0), held, "refresh", "set a 3; refresh; look a"),
}
