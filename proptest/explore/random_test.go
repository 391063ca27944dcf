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
	capacity, ids, ranked := 1+random.IntN(3), 0, random.IntN(2) == 0
	open := func(verb string) string {
		ids++
		text := fmt.Sprintf("%s #%d %d", verb, ids, 1+random.IntN(capacity))
		if verb == "acquire" && ranked {
			text += pick("", " p=1", " p=-1")
		}
		return text
	}

	s := scenario{name: strconv.Itoa(n), callers: make([]string, 2+random.IntN(3))}
	s.scene = fmt.Sprint("new ", capacity, pick("", " bypass=0", " bypass=1"), pick("", "", " queue=2"), pick("", "", " wait=1"), pick("", "", "", " tokens=1"))
	switch random.IntN(4) {
	case 0:
		s.scene += " weight=3"
	case 1:
		// A waiter that can never fit keeps the queue standing, until about the switch or the end of the grace.
		rounds := []int{8, 9, 9, 10, 10, 63}[random.IntN(6)]
		s.scene += fmt.Sprint(" weight=4 shed; acquire #63 4 p=-1; churn ", rounds*capacity+random.IntN(capacity))
	}
	if capacity > 1 && !strings.ContainsAny(s.scene, "=;") {
		// Units gather for a heavy waiter, or are about to.
		s.scene += fmt.Sprint(" gather; try #61 1; acquire #62 ", capacity, "; churn 17", pick("; sleep 14", "; sleep 15", "; sleep 15; churn 1"))
	}
	for range random.IntN(6) {
		s.scene += ";" + open("acquire")
	}
	s.scene += pick("", replan, "; cancel #63")
	for c := range s.callers {
		var calls []string
		for range 1 + random.IntN(3) {
			text := pick("acquire", "acquire", "try", "release", "release", "release", "cancel", "cancel", "cancel", "snapshot", "control", "control")
			if text == "control" {
				text = pick("sleep 1", "sleep 1", "drain", "drain", "release-units 1", "refill 1", "reset", "reset-available 1", "resize 0", "resize 1", "resize 3", "close",
					"resize-queue 1", "resize-queue 3", "backlog", "screen 1", "limits 2 max=2", "limits 3 strict", "limits 2 refuse", "shrink #1 1", "shrink #2 0")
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
