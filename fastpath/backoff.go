package fastpath

import "runtime"

const backOffSpins = 2000 // about a microsecond

// BackOff pauses a caller that lost a swap, at most once a call. Retrying at
// once would pull the word's cache line back and forth between processors, and
// slow the winner too. It waits for nothing, so it cannot starve a goroutine
// that needs this processor.
func BackOff() {
	for i := range backOffSpins {
		runtime.KeepAlive(i)
	}
}
