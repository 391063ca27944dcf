package actor

import (
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/permitgate/permitgate/internal/ledger"
)

func TestAContendedWordHoldsAPositionExactlyOrDeclines(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		units := rapid.OneOf(rapid.Int64Min(0), rapid.Int64Range(heldBias-2, heldBias+2), rapid.Just[int64](math.MaxInt64))
		l := ledger.Ledger[envelope]{Books: ledger.Books{Limits: ledger.Limits{Capacity: units.Draw(t, "capacity")}, Held: units.Draw(t, "held at the start")}}
		ep := new(epochSupply).newContendedEpoch(&l, new(mailbox))
		at := ledger.Position{
			Held:    units.Draw(t, "held"),
			Granted: rapid.IntRange(0, maxPlan).Draw(t, "granted"),
			Joined:  rapid.IntRange(0, maxJoins).Draw(t, "joined"),
		}

		word, ok := ep.encode(at)
		if !ok {
			if change := at.Held - l.Held; -heldBias < change && change < heldBias {
				t.Fatalf("a change of %d was declined", change)
			}
			return
		}
		if sealed(word) || ep.decode(word) != at {
			t.Fatalf("%+v became %#x, and came back as %+v", at, word, ep.decode(word))
		}
		if got, want := ep.availableAtZero-word>>ep.shift, l.Capacity-at.Held; got != want {
			t.Fatalf("the fast path reads %d available, want %d", got, want)
		}
	})
}
