package proptest

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate/model"
	"github.com/permitgate/permitgate/proptest/internal/call"
)

// maxSleep is the longest that one step may take on the bubble's clock.
const maxSleep = 24 * time.Hour

// A player makes a script's calls on a real gate, in a synctest bubble.
type player struct {
	*call.Driver
	maxWait time.Duration
	flights []*flight // calls that had to wait, until they are seen to return
	leaving []*flight // cancelled, and perhaps still in the queue
}

// A flight is a call on a goroutine of its own.
type flight struct {
	call.Op
	want model.Result
	done chan struct{}

	// These are written before done is closed.
	got  call.Reply
	took time.Duration
}

// play returns the first departure from the model, with the calls up to it.
func (k *kit) play(t *testing.T, s *script) error {
	played := 0
	err := call.InBubble(t, func() (err error) {
		gate, err := k.open(s.config)
		if got := call.Classify(context.Background(), err); got != (call.Reply{Result: s.made}) {
			return fmt.Errorf("making the gate gave %v, want %v", got, s.made)
		}
		if err != nil {
			return nil
		}
		p := &player{Driver: call.NewDriver(gate, s.ops()), maxWait: s.config.MaxWait}
		p.TellsShrunk = k.Shrunk
		defer func() { p.Stop(err) }()

		// The bubble's clock gets this far only if the player is blocked for good.
		watchdog := time.AfterFunc(time.Duration(len(s.steps)+1)*maxSleep, p.Abandon)
		defer watchdog.Stop()
		for _, st := range s.steps {
			played++
			if err := p.take(st); err != nil {
				return err
			}
		}
		return p.settle()
	})
	if err != nil {
		return fmt.Errorf("%w\nat the end of this transcript, whose comments are the model's:\n%s", err, s.transcript(played))
	}
	return nil
}

func (p *player) take(st step) error {
	time.Sleep(st.pause)
	due := time.Now()
	if st.Verb == call.Sleep {
		due = due.Add(st.Duration())
	}
	err := p.start(st)
	if err == nil && (!st.Hurry || !st.commutes) {
		err = p.compare(st)
	}
	if !time.Now().Equal(due) {
		return errors.New("a call stayed blocked, although the model has ended it")
	}
	return err
}

// start makes the step's call, and notes which waits should now end.
func (p *player) start(st step) error {
	if !st.commutes {
		p.awaitLeavers()
	}
	if f := p.flight(st.ID); f != nil && f.want != model.Waiting {
		<-f.done // or its permit would be missing, or the cancellation would race its wake-up
	}
	if st.want.Result == model.Waiting {
		f := &flight{Op: st.Op, want: model.Waiting, done: make(chan struct{})}
		p.flights = append(p.flights, f)
		go func() {
			defer close(f.done)
			began := time.Now()
			f.got = p.Do(f.Op)
			f.took = time.Since(began)
		}()
	} else if got := p.Do(st.Op); got != st.reply {
		return fmt.Errorf("%q gave %v, want %v", st.Op, got, st.reply)
	}
	for _, woken := range st.want.Woken {
		f := p.flight(woken.ID)
		f.want = woken.Result
		if f.want == model.ContextDone {
			p.leaving = append(p.leaving, f)
		}
	}
	return nil
}

// compare checks the gate after a step. In a hurry it waits only until the call
// has taken effect, and so leaves the gate's goroutines in mid-stride.
func (p *player) compare(st step) error {
	p.awaitLeavers()
	if !st.Hurry || st.Verb == call.Sleep || st.want.Result == model.Waiting && !p.seenToJoin(st) {
		if err := p.settle(); err != nil {
			return err
		}
	}
	if !p.Gate.Has(call.Snapshot) {
		return nil
	}
	got := p.Do(call.Op{Verb: call.Snapshot})
	if err := invariant(got); err != nil {
		return err
	}
	if got.Snapshot != st.after {
		return fmt.Errorf("the snapshot is %v\nbut the model's is %v", got, call.Describe(st.after))
	}
	return nil
}

// invariant checks rule 1, which needs no model.
func invariant(r call.Reply) error {
	if s := r.Snapshot; r.Fault != "" || s.Available+s.Active != s.Capacity || s.Withheld < 0 || s.Withheld > s.Active {
		return fmt.Errorf("a snapshot breaks the invariant: %v", r)
	}
	return nil
}

func (p *player) seenToJoin(st step) bool {
	// A join that ends other waits need not show in Pending.
	if st.Verb != call.Acquire || len(st.want.Woken) > 0 || !p.Gate.Has(call.Snapshot) {
		return false
	}
	for range 20 {
		runtime.Gosched()
		if p.Do(call.Op{Verb: call.Snapshot}).Snapshot.Pending == st.after.Pending {
			return true
		}
	}
	return false
}

// settle lets the gate come to rest, and checks who has returned, and why.
func (p *player) settle() error {
	synctest.Wait()
	for _, f := range p.flights {
		got := call.Reply{Result: model.Waiting}
		select {
		case <-f.done:
			got = f.got
		default:
		}
		switch want := p.Woken(f.want); {
		case got != want:
			return fmt.Errorf("%q: %v, want %v", f.Op, got, want)
		case got.Result == model.WaitTimeout && f.took != p.maxWait:
			return fmt.Errorf("%q timed out after %v, want %v", f.Op, f.took, p.maxWait)
		}
	}
	p.flights = slices.DeleteFunc(p.flights, func(f *flight) bool { return f.want != model.Waiting })
	return nil
}

func (p *player) awaitLeavers() {
	for _, f := range p.leaving {
		<-f.done
	}
	p.leaving = nil
}

func (p *player) flight(id model.ID) *flight {
	if i := slices.IndexFunc(p.flights, func(f *flight) bool { return f.ID == id }); i >= 0 {
		return p.flights[i]
	}
	return nil
}
