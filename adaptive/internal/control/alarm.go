package control

import "time"

// Evidence is a logarithm of odds. A late call adds about 1.
const (
	suspicious = 3.0  // stops the brake from giving way ("a route of 2 s calls at 5x")
	convincing = 10.0 // starts a test
)

// An alarm adds up evidence that calls fare worse than the norm, and forgets evidence
// that they do not. It is Page's cumulative sum.
type alarm struct {
	evidence  float64
	since     time.Duration // when the evidence was last 0
	raised    time.Duration // when it was last short of convincing
	well, ill float64       // calls since the evidence was last 0
}

func (a *alarm) add(now time.Duration, well bool, odds float64) {
	if a.evidence == 0 {
		*a = alarm{since: now}
	}
	if !a.rings() {
		a.raised = now
	}
	a.evidence = clamp(a.evidence+odds, 0, 1.5*convincing)
	a.well, a.ill = a.well+count(well), a.ill+count(!well)
}

func (a *alarm) rings() bool { return a.evidence >= convincing }
