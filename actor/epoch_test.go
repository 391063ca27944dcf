package actor

import (
	"math"
	"testing"

	"pgregory.net/rapid"
)

func TestAContendedWordHoldsAPositionExactlyOrDeclines(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		units := rapid.OneOf(rapid.Int64Min(0), rapid.Int64Range(heldBias-2, heldBias+2), rapid.Just[int64](math.MaxInt64))
		l := ledger{tally: tally{capacity: units.Draw(t, "capacity"), held: units.Draw(t, "held at the start")}}
		ep := new(epochSupply).newContendedEpoch(&l, new(mailbox))
		at := position{
			held:    units.Draw(t, "held"),
			granted: rapid.IntRange(0, maxPlan).Draw(t, "granted"),
			joined:  rapid.IntRange(0, maxJoins).Draw(t, "joined"),
		}

		word, ok := ep.encode(at)
		if !ok {
			if change := at.held - l.held; -heldBias < change && change < heldBias {
				t.Fatalf("a change of %d was declined", change)
			}
			return
		}
		if sealed(word) || ep.decode(word) != at {
			t.Fatalf("%+v became %#x, and came back as %+v", at, word, ep.decode(word))
		}
		if got, want := ep.availableAtZero-word>>ep.shift, l.capacity-at.held; got != want {
			t.Fatalf("the fast path reads %d available, want %d", got, want)
		}
	})
}
