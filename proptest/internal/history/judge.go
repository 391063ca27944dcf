package history

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/permitgate/permitgate/proptest/internal/call"
)

// Judge returns nil only if the checker finds, within the timeout, an order of
// the calls that the model allows. Call it outside the synctest bubble, whose
// clock would never reach the timeout.
func (r *Recorder) Judge(timeout time.Duration) error {
	spec, operations := r.specification(), r.operations()
	switch porcupine.CheckOperationsTimeout(spec, operations, timeout) {
	case porcupine.Ok:
		return nil
	case porcupine.Unknown:
		return fmt.Errorf("the checker gave up after %v, which is not a pass:\n%v", timeout, r)
	}

	failure := fmt.Errorf("the model allows no order of these calls:\n%v", r)
	page, err := os.CreateTemp("", "history-*.html")
	if err != nil {
		return errors.Join(failure, err)
	}
	_, info := porcupine.CheckOperationsVerbose(spec, operations, timeout)
	if err := errors.Join(porcupine.Visualize(spec, info, page), page.Close()); err != nil {
		return errors.Join(failure, err)
	}
	return fmt.Errorf("%wsee %s", failure, page.Name())
}

func (r *Recorder) specification() porcupine.Model {
	start := state{calls: new([64]*event), woken: r.Woken}
	config := r.config
	config.MaxWait = 0 // each waiter that runs out of time has a move for that
	start.gate, _ = config.Model()
	for _, e := range r.events {
		if e.Opens() {
			start.calls[e.ID] = e
		}
		if e.Dead {
			start.ended.add(e.ID)
		}
	}
	return porcupine.Model{
		Init: func() any { return start },
		Step: func(before, input, _ any) (bool, any) {
			s := before.(state)
			if !input.(move).apply(&s) {
				return false, nil
			}
			return true, s
		},
		Equal: func(a, b any) bool {
			s, t := a.(state), b.(state)
			return s.progress == t.progress && s.gate.Equal(t.gate)
		},
		DescribeOperation: func(input, _ any) string { return input.(move).String() },
		DescribeState:     func(s any) string { return call.Describe(s.(state).gate.Snapshot()) },
	}
}

// operations gives each move of a call the call's whole interval, and a row of
// its own in the picture.
func (r *Recorder) operations() (operations []porcupine.Operation) {
	for _, rest := range r.rests {
		operations = append(operations, porcupine.Operation{Input: rest, Call: rest.at, Return: rest.at})
	}
	for _, t := range r.ticks {
		operations = append(operations,
			porcupine.Operation{Input: lapse(t), Call: t.begin, Return: t.end},
			porcupine.Operation{Input: ring(t), Call: t.begin, Return: t.end})
	}
	rows := map[[2]int]int{}
	for _, e := range r.events {
		for i, m := range r.moves(e) {
			row := [2]int{e.client, i}
			if rows[row] == 0 {
				rows[row] = len(rows) + 1
			}
			operations = append(operations, porcupine.Operation{ClientId: rows[row], Input: m, Call: e.begin, Return: e.end})
		}
	}
	return operations
}
