// Package sched marks the atomic and channel operations of the gate, so that
// the interleaving explorer can choose which goroutine moves at each one. The
// marks compile to nothing without the build tag "explore".
package sched
