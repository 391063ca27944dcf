// Package engine holds the types that the actor package shares with the gate
// and the semaphore, so that they stay out of the public API.
package engine

import "time"

// Config is a gate's settings, already validated.
type Config struct {
	Capacity      int64
	Withheld      int64         // at most Capacity
	QueueCapacity int           // math.MaxInt for no limit
	MaxBypass     int           // math.MaxInt for no limit
	MaxWait       time.Duration // 0 for no limit
}

// State has the fields of permitgate.Snapshot.
type State struct {
	Capacity, Available, Active, Withheld int64
	Pending, QueueCapacity                int
	Closed                                bool
}
