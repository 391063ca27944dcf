package proptest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/permitgate/permitgate/model"
	"github.com/permitgate/permitgate/proptest/internal/call"
)

// sequential has rapid write scripts, plays each, and returns the steps played.
func (k *kit) sequential(t *testing.T) (steps int, err error) { return k.search(t, k.prune) }

// search passes the smallest failure that rapid finds to simplify.
func (k *kit) search(t *testing.T, simplify func(*testing.T, *script, error) error) (steps int, err error) {
	var failing *script
	report := &rapidReport{T: t}
	rapid.Check(report, func(rt *rapid.T) {
		s := k.write(rt)
		steps += len(s.steps)
		if failure := k.play(t, s); failure != nil {
			failing, err = s, failure // rapid ends with the smallest
			rt.Fatal("the gate departs from the model")
		}
	})
	if report.Failed() {
		verdict, _, _ := strings.Cut(report.verdict, "\nFailed test output")
		if failing != nil {
			err = simplify(t, failing, err)
		}
		return steps, errors.Join(errors.New(verdict), err)
	}
	return steps, nil
}

// prune drops the calls that a failure does not need. Rapid leaves some, since
// dropping a draw changes what the later ones mean.
func (k *kit) prune(t *testing.T, s *script, failure error) error {
	ops := s.ops()
	try := func(candidate []call.Op) {
		if simpler, ok := k.rewrite(s.config, candidate); ok {
			kept := simpler.ops()
			simpler.finish()
			if err := k.play(t, simpler); err != nil {
				ops, failure = kept, err
			}
		}
	}

	unhurried := slices.Clone(ops)
	for i := range unhurried {
		unhurried[i].Hurry = false
	}
	try(unhurried)
	for span := len(ops); span > 0; span = min(span-1, span*2/3) {
		for at := len(ops) - span; at >= 0; at = min(at, len(ops)) - span {
			try(slices.Concat(ops[:at], ops[at+span:]))
		}
	}
	return failure
}

// rewrite makes a script of ops, less those that name a call that is gone.
func (k *kit) rewrite(config call.Config, ops []call.Op) (s *script, fitsSubject bool) {
	s = k.newScript(config)
	opened := map[model.ID]bool{0: true}
	for _, op := range ops {
		if (op.Opens() || op.Ranked()) && op.N > s.heaviest() && !k.Validation {
			return nil, false
		}
		if opened[op.ID] = opened[op.ID] || op.Opens(); opened[op.ID] {
			s.add(op)
		}
	}
	return s, true
}

func (k *kit) replay(t *testing.T, transcript string) error {
	s, err := k.parse(transcript)
	if err != nil {
		return fmt.Errorf("proptest: %w", err)
	}
	s.finish()
	return k.play(t, s)
}

// A rapidReport keeps rapid's verdict, and drops its log of every number drawn,
// which the transcript replaces.
type rapidReport struct {
	*testing.T
	verdict string
}

func (r *rapidReport) Errorf(format string, args ...any) { r.verdict = fmt.Sprintf(format, args...) }
func (r *rapidReport) Failed() bool                      { return r.verdict != "" }
func (r *rapidReport) FailNow()                          {}
func (r *rapidReport) Log(...any)                        {}
func (r *rapidReport) Logf(string, ...any)               {}
