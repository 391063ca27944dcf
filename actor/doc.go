// Package actor is the engine under the gate and the semaphore. It is not
// for use outside this module, as only an internal type can set an engine up:
// programs use package permitgate or package semaphore.
//
// A gate's state is an epoch, which is immutable but for one atomic word. A
// call that the epoch has an answer for is one compare-and-swap on that word.
// Any other call is a message to the actor, the goroutine that owns the queue.
// It seals the word, applies the messages and publishes the next epoch.
//
// The files, from decisions to concurrency:
//
//	tally.go    the counts, and who is admitted, refused or made to wait
//	queue.go    the waiters in arrival order, searchable by weight
//	ledger.go   what each message does, and who is served next
//	epoch.go    what the actor publishes, and the moves it leaves to callers
//	request.go  a message, and how its sender waits for the reply
//	spares.go   the requests kept for reuse
//	mailbox.go  the channels, and when the actor starts and stops
//	actor.go    the goroutine
//	expiry.go   the waiters that it lets go without being asked
//	engine.go   the calls, with acquire.go, release.go and backoff.go
//
// docs/design.md has the diagrams, and the reasons that no wake-up is lost.
package actor
