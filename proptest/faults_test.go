package proptest

import (
	"context"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/permitgate/permitgate/proptest/internal/call"
)

// A method gets far more rounds than it needs, and stops at the first failure.
type method struct {
	name string
	run  func(*testing.T, *kit, fault) error
}

var (
	bySequence = method{"sequential", func(t *testing.T, k *kit, _ fault) error {
		setFlag(t, "rapid.checks", "5000")
		setFlag(t, "rapid.shrinktime", "0s")
		inFull(t)
		_, err := k.search(t, func(_ *testing.T, _ *script, failure error) error { return failure })
		return err
	}}
	byRace = method{"linearizable", func(t *testing.T, k *kit, _ fault) error {
		t.Setenv("TMPDIR", t.TempDir())
		_, err := k.linearizable(t, 1, 50_000)
		return err
	}}
	// byHistory is byRace for a fault of the ledger. To save time, it skips the
	// histories in which the fault is unlikely to act.
	byHistory = method{"linearizable", func(t *testing.T, k *kit, f fault) (err error) {
		t.Setenv("TMPDIR", t.TempDir())
		for i := 0; i < 50_000 && err == nil; i++ {
			if k.plan(historyDice(1, i)).shows(f) {
				_, err = k.history(t, historyDice(1, i))
			}
		}
		return err
	}}
	byHammer = method{"hammer", func(_ *testing.T, k *kit, _ fault) (err error) {
		for seed := uint64(1); seed < 2000 && err == nil; seed++ {
			_, err = k.hammer(seed, 50)
		}
		return err
	}}
)

// shows reports whether the fault changes anything when the clients take turns.
func (p plan) shows(f fault) bool {
	sound, faulty := newLedger(p.config, noFault), newLedger(p.config, f)
	return slices.ContainsFunc(append(p.scene, p.turns()...), func(op call.Op) bool {
		want, got := survey(nil).play(sound, op), survey(nil).play(faulty, op)
		return got.Result != want.Result || !slices.Equal(got.Woken, want.Woken) || faulty.snapshot() != sound.snapshot()
	})
}

func TestTheKitRejectsEachFaultyGate(t *testing.T) {
	for f, methods := range map[fault][]method{
		abortedTakesAUnit:   {bySequence, byHistory},
		resetFreesHeld:      {bySequence, byHistory, byHammer},
		releaseRepeats:      {bySequence, byHistory, byHammer},
		refillWakesNobody:   {bySequence, byHistory},
		leaverWakesNobody:   {bySequence, byHistory},
		lastInFirstOut:      {bySequence, byHistory},
		oneBypassTooMany:    {bySequence, byHistory},
		sumWrapsAround:      {bySequence},
		queueHasASparePlace: {bySequence, byHistory},
		releaseGoesNegative: {bySequence, byHistory},
		resizeReopens:       {bySequence, byHistory},
		drainIgnoresWaiters: {bySequence, byHistory},
		shrinkStrandsHeavy:  {bySequence, byHistory},
		deadContextAdmitted: {bySequence, byRace},
		maxWaitRunsLate:     {bySequence, byHistory},
		releaseIsAsync:      {bySequence, byRace},
		checkThenTake:       {byRace, byHammer},
		checkThenQueue:      {byRace},
		cancelDropsGrant:    {byRace},
		snapshotIsTorn:      {byRace, byHammer},

		maxWaitRunsEarly:        {bySequence, byRace},
		lowPriorityNeverExpires: {bySequence, byHistory},
		priorityIgnored:         {bySequence, byHistory},
		prioritiesInBands:       {bySequence, byHistory},
		outrankerIsAPass:        {bySequence, byHistory},
		passesAreInherited:      {bySequence, byHistory},
		joinServesNobody:        {bySequence, byHistory},
		putsOutTheOldest:        {bySequence, byHistory},
		putsOutAnEqual:          {bySequence, byHistory},
		tryPutsOut:              {bySequence, byHistory},
		putsOutToTheBound:       {bySequence, byHistory},
		loweringPutsOut:         {bySequence, byHistory},
		screenIgnoresPriority:   {bySequence, byRace},
		putOutThenJoin:          {byRace, byHammer},
		shrinkIgnoresMaxWeight:  {bySequence, byHistory, byHammer},
		maxWeightYieldsToFit:    {bySequence, byHistory, byHammer},
		shrinkIsPlainTooHeavy:   {bySequence, byRace},
		backlogWraps:            {bySequence, byRace},
		backlogRemembers:        {bySequence, byRace, byHammer},
		switchIsLate:            {bySequence, byHistory},
		planOutlivesSwitch:      {bySequence, byHistory},
		sheddingNeverEnds:       {bySequence, byHistory},
		newcomersUncounted:      {bySequence, byHistory},
		newestBeatsPriority:     {bySequence, byHistory},
		heavyLosesItsPlace:      {bySequence, byHistory},
		latecomersStay:          {bySequence, byHistory},
		oversizeBlocks:          {bySequence},
		burstStays:              {bySequence, byHistory},
	} {
		for _, m := range methods {
			t.Run(string(f)+"/"+m.name, func(t *testing.T) {
				err := m.run(t, mustKit(t, faultyGate(f)), f)
				if err == nil {
					t.Fatal("the gate passed")
				}
				if text := err.Error(); strings.Contains(text, "gave up") || strings.Contains(text, "panic") {
					t.Fatalf("rejected for the wrong reason: %v", err)
				}
			})
		}
	}
}

// So each rejection above is the fault's doing.
func TestTheFaultyGatePassesWithoutItsFault(t *testing.T) { Check(t, faultyGate(noFault)) }

func TestAFailureShrinksToAShortTranscriptThatReplays(t *testing.T) {
	for _, f := range []fault{lastInFirstOut, resetFreesHeld} {
		faulty := mustKit(t, faultyGate(f))
		setFlag(t, "rapid.checks", "5000")
		inFull(t)
		_, err := faulty.sequential(t)
		if err == nil {
			t.Fatalf("%s: the gate passed", f)
		}
		_, transcript, _ := strings.Cut(err.Error(), "the model's:\n")
		if lines := strings.Count(transcript, "\n"); lines > 8 {
			t.Errorf("%s: the transcript has %d lines: %v", f, lines, err)
		}
		if again := faulty.replay(t, transcript); again == nil || !strings.HasSuffix(err.Error(), again.Error()) {
			t.Errorf("%s: the replay gave %v", f, again)
		}
		Replay(t, realGate, transcript)
	}
}

func TestAnIllegalHistoryIsDrawn(t *testing.T) {
	err := byRace.run(t, mustKit(t, faultyGate(checkThenTake)), checkThenTake)
	if err == nil {
		t.Fatal("the gate passed")
	}
	page, readErr := os.ReadFile(regexp.MustCompile(`\S+\.html`).FindString(err.Error()))
	if readErr != nil || !strings.Contains(string(page), "acquire #") {
		t.Errorf("no picture of the calls (%v) in: %v", readErr, err)
	}
}

// leak can never be ended, so TestMain lets goleak overlook it.
func leak() { <-make(chan struct{}) }

func TestAGoroutineLeftBehindFailsTheCheck(t *testing.T) {
	k := mustKit(t, withEveryFeature(func(c Config) (Gate, error) {
		g, err := realGate.New(c)
		g.Drain = func(context.Context) error {
			go leak()
			return nil
		}
		return g, err
	}))
	if err := k.replay(t, "new 1\ndrain #1"); err == nil || !strings.Contains(err.Error(), "left behind") {
		t.Errorf("got %v", err)
	}
}
