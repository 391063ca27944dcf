// Package model states the rules of permitgate's gate and cap as pure
// functions. Use it as the oracle of a test, or to see what the rules make of a
// sequence of calls. It admits nobody: programs want package permitgate.
//
// A [Gate] and a [Cap] are values. Each operation is a method that leaves its
// receiver alone, and returns the next state with what happened. There is no
// goroutine: the caller says when a context ends, and moves the gate's clock.
//
// The code is naive on purpose, and shares nothing with the implementation.
// Rule numbers are those of docs/rules.md.
package model
