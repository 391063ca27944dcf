//go:build !explore

package sched

import "runtime"

// Step marks the point before an operation that other goroutines can observe.
func Step(string) {}

// Select marks the point before a select on two channels, and returns the
// channels to select on. The explorer hides one if both are ready, since the
// runtime would choose at random.
func Select(_ string, a, b <-chan struct{}) (_, _ <-chan struct{}) { return a, b }

// Yield lets others run, in a loop that cannot end until one of them has.
func Yield(string) { runtime.Gosched() }
