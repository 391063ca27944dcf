package proptest

import (
	"math"
	"math/big"
	"slices"
	"time"

	"github.com/permitgate/permitgate/model"
	"github.com/permitgate/permitgate/proptest/internal/call"
)

// A law holds of every moment in a run. It sees only calls, outcomes and
// snapshots, and so owes nothing to the model's code.
type law struct {
	name     string
	scope    []limit // the runs that it speaks of; nil for all
	holds    func(m *moment) bool
	brokenBy []fault
}

var laws = []law{
	{"units are conserved", nil, func(m *moment) bool {
		// What was held, less what came back, plus what was admitted.
		want := big.NewInt(held(m.before))
		switch m.Verb {
		case call.ReleaseUnits:
			want.Sub(want, big.NewInt(min(max(0, m.N), held(m.before))))
		case call.Release:
			want.Sub(want, big.NewInt(min(m.permits[m.ID], held(m.before))))
		}
		want.Add(want, units(m.admitted))
		return want.Cmp(big.NewInt(held(m.after))) == 0 && invariant(call.Reply{Snapshot: m.after}) == nil
	}, []fault{releaseGoesNegative}},

	{"no admission exceeds the capacity", nil, func(m *moment) bool {
		return len(m.admitted) == 0 || 0 < m.after.Active && m.after.Active <= m.after.Capacity
	}, []fault{sumWrapsAround}},

	{"without a bypass bound no waiter that fits is left waiting", []limit{bypass(model.Unbounded)}, func(m *moment) bool {
		return !m.waits(func(w call.Op) bool { return w.N <= m.after.Available })
	}, []fault{refillWakesNobody}},

	{"the oldest waiter of the highest priority is never left waiting if it fits", []limit{noShedding}, func(m *moment) bool {
		return len(m.queue) == 0 || slices.MaxFunc(m.queue, byPriority).N > m.after.Available
	}, []fault{leaverWakesNobody}},

	{"a waiter that fits is held back only once the first has had all its passes", []limit{noShedding, bypass(1), maxWeight(0)}, func(m *moment) bool {
		return m.passedAsFirst >= 1 || !m.waits(func(w call.Op) bool { return w.N <= m.after.Available })
	}, []fault{outrankerIsAPass, passesAreInherited, joinServesNobody}},

	{"waiters that outweigh the capacity hold up nobody", []limit{maxWeight(math.MaxInt64), smallBypass}, func(m *moment) bool {
		return m.waits(func(w call.Op) bool { return m.after.Available < w.N && w.N <= m.after.Capacity }) ||
			!m.waits(func(w call.Op) bool { return w.N <= m.after.Available })
	}, []fault{oversizeBlocks}},

	{"equal weights of one priority are served in order", []limit{noShedding}, func(m *moment) bool {
		return !m.overtakes(func(a, w call.Op) bool { return w.N == a.N && w.Priority == a.Priority && w.ID < a.ID })
	}, []fault{lastInFirstOut}},

	{"nobody is admitted ahead of a higher priority that weighs no more", []limit{oftenStanding}, func(m *moment) bool {
		return !m.overtakes(func(a, w call.Op) bool { return w.N <= a.N && w.Priority > a.Priority })
	}, []fault{priorityIgnored, prioritiesInBands, newestBeatsPriority}},

	{"with no bypass, a newcomer gets in only if it outranks every waiter that the capacity could hold", []limit{bypass(0), oftenStanding}, func(m *moment) bool {
		return !m.Opens() || !m.overtakes(func(a, w call.Op) bool { return a.ID == m.ID && w.Priority >= a.Priority && w.N <= m.after.Capacity })
	}, []fault{heavyLosesItsPlace}},

	{"with one priority, the k-th waiter is passed at most k times the bypass bound", []limit{noShedding, onePriority, smallBypass, maxWeight(0)}, func(m *moment) bool {
		return !m.waits(func(w call.Op) bool { return m.passed[w.ID] > m.joined[w.ID].place*m.config.MaxBypass }) &&
			m.passedAsFirst <= m.config.MaxBypass
	}, []fault{oneBypassTooMany}},

	{"a joiner at a full queue puts out one waiter, the newest of the lowest priority below its own", nil, func(m *moment) bool {
		var want []model.ID
		if m.Verb == call.Acquire && m.out.Result == model.Waiting && m.before.Pending >= m.before.QueueCapacity {
			newestFirst := slices.Clone(m.queueBefore)
			slices.Reverse(newestFirst)
			if len(newestFirst) == 0 || slices.MinFunc(newestFirst, byPriority).Priority >= m.Priority {
				return false
			}
			want = append(want, slices.MinFunc(newestFirst, byPriority).ID)
		}
		return slices.Equal(m.woken(model.QueueFull), want)
	}, []fault{putsOutTheOldest, putsOutAnEqual, tryPutsOut, putsOutToTheBound, loweringPutsOut}},

	{"with a max weight, a caller is too heavy exactly if it is above it, and no resize fails a waiter", []limit{maxWeight(3)}, func(m *moment) bool {
		asked := (m.Verb == call.Acquire || m.Verb == call.Try) && !m.Dead && !m.before.Closed
		return (m.out.Result == model.TooHeavy) == (asked && m.N > 3) && (m.Verb == call.Try || m.out.Result != model.Unavailable) &&
			len(m.woken(model.TooHeavy))+len(m.woken(model.Unavailable)) == 0
	}, []fault{shrinkIgnoresMaxWeight, maxWeightYieldsToFit}},

	{"the backlog is the waiters' weights", nil, func(m *moment) bool {
		sum, heaviest := units(m.queue), int64(0)
		if !sum.IsInt64() {
			sum.SetInt64(math.MaxInt64)
		}
		for _, w := range m.queue {
			heaviest = max(heaviest, w.N)
		}
		return m.backlog == [2]int64{sum.Int64(), heaviest}
	}, []fault{backlogWraps, backlogRemembers}},

	{"a wait times out at its max wait, whatever its priority", []limit{maxWait(2 * time.Millisecond)}, func(m *moment) bool {
		due := func(id model.ID) bool { return m.now-m.joined[id].at >= m.config.MaxWait }
		return !m.waits(func(w call.Op) bool { return due(w.ID) }) && all(m.woken(model.WaitTimeout), due)
	}, []fault{maxWaitRunsLate, lowPriorityNeverExpires}},

	{"single units go oldest first until a queue has stood for ten capacities, and then newest first", []limit{standing, unitWeights}, func(m *moment) bool {
		return all(m.admissions, func(a admission) bool {
			return all(a.others, func(w call.Op) bool { return w.Priority != a.Priority || (w.ID < a.ID) == (a.rounds >= 10) })
		})
	}, []fault{switchIsLate, planOutlivesSwitch, sheddingNeverEnds}},

	{"a waiter is shed when its rounds are up, and no sooner", []limit{standing}, func(m *moment) bool {
		due := func(id model.ID, rounds int64) bool {
			if joined := m.joined[id].round; joined >= 10 {
				return rounds >= joined+min(6, max(2, 48/m.config.Capacity))
			}
			return rounds >= 64
		}
		return !m.waits(func(w call.Op) bool { return due(w.ID, m.rounds()) }) &&
			all(m.woken(model.Shed), func(id model.ID) bool { return due(id, m.leftInRound[id]) })
	}, []fault{latecomersStay, burstStays, newcomersUncounted}},

	{"a cancelled waiter consumes nothing", nil, func(m *moment) bool {
		itself := func(op call.Op) bool { return op.ID == m.ID }
		return m.Verb != call.Cancel || units(m.admitted).Cmp(big.NewInt(m.after.Active-m.before.Active)) == 0 &&
			!slices.ContainsFunc(m.admitted, itself) && !m.waits(itself)
	}, []fault{abortedTakesAUnit}},

	{"a second release changes nothing", nil, func(m *moment) bool {
		return m.Verb != call.Release || m.permits[m.ID] > 0 || m.after == m.before && len(m.out.Woken) == 0
	}, []fault{releaseRepeats}},

	{"reset never frees a held unit", nil, func(m *moment) bool {
		return m.Verb != call.Reset && m.Verb != call.ResetAvailable || held(m.after) == held(m.before)
	}, []fault{resetFreesHeld}},
}
