// Package actor is the engine under the gate and the semaphore. It is no part of
// the library's API, and may change in any release: programs use package
// permitgate or package semaphore.
//
// A gate's state is an epoch, which is immutable but for one atomic word. A
// call that the epoch has an answer for is one compare-and-swap on that word.
// Any other call is a message to the actor, the goroutine that owns the queue.
// It seals the word, applies the messages and publishes the next epoch.
//
// This package has the concurrency, and internal/ledger has every decision.
//
//	epoch.go    what the actor publishes, and how a position fits in a word
//	request.go  a message, and how its sender waits for the reply
//	mailbox.go  the channels, and when the actor starts and stops
//	actor.go    the goroutine, and apply.go what it does with each message
//	expiry.go   the waiters that it lets go without being asked
//	engine.go   the calls, with acquire.go, release.go and routine.go
//
// docs/design.md has the diagrams, and the reasons that no wake-up is lost.
package actor
