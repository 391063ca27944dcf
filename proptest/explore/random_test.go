//go:build explore

package explore

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
)

// randomScenario is larger than those written by hand, and looks where their
// author did not.
func randomScenario(seed uint64, n int) scenario {
	random := rand.New(rand.NewPCG(seed, uint64(n)))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	capacity, ids := 1+random.IntN(3), 0
	open := func(verb string) string {
		ids++
		return fmt.Sprintf("%s #%d %d", verb, ids, 1+random.IntN(capacity))
	}

	s := scenario{name: strconv.Itoa(n), callers: make([]string, 2+random.IntN(3))}
	s.scene = fmt.Sprint("new ", capacity, pick("", " bypass=0", " bypass=1"), pick("", "", " queue=2"), pick("", "", " wait=1"), pick("", "", "", " tokens=1"))
	for range random.IntN(6) {
		s.scene += ";" + open("acquire")
	}
	for c := range s.callers {
		var calls []string
		for range 1 + random.IntN(3) {
			text := pick("acquire", "acquire", "try", "release", "release", "release", "cancel", "cancel", "cancel", "snapshot", "control", "control")
			if text == "control" {
				text = pick("sleep 1", "sleep 1", "drain", "drain", "release-units 1", "refill 1", "reset", "reset-available 1", "resize 0", "resize 1", "resize 3", "close")
			}
			switch text {
			case "acquire", "try":
				text = open(text)
			case "drain":
				ids++
				text += fmt.Sprint(" #", ids)
			case "release", "cancel":
				text += fmt.Sprint(" #", 1+random.IntN(max(1, ids)))
			}
			calls = append(calls, text)
		}
		s.callers[c] = strings.Join(calls, ";")
	}
	return s
}
