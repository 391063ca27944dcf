package ledger

import "math"

// Unbounded is a bound on waiters or passes that is never reached.
const Unbounded = math.MaxInt

// Rules are the settings that a ledger starts with, already validated.
type Rules struct {
	Capacity      int64
	Withheld      int64 // at most Capacity
	MaxWeight     int64 // 0 for the capacity of the moment (rule 19)
	QueueCapacity int
	MaxBypass     int  // rule 6
	Gathers       bool // rule 21; MaxBypass is then Unbounded
	Shedding      bool // rule 18
	RunsAlone     bool // rule 23; it needs a MaxWeight
	Loan          Loan // rule 24
}
