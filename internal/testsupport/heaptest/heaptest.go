// Package heaptest weighs the heap for tests that bound a limiter's memory.
package heaptest

import (
	"runtime"
	"sync"
)

// Live returns the bytes in use, such that two weighings differ only by what the
// test keeps. It is not for parallel tests.
//
// The runtime's own share would otherwise grow with GOMAXPROCS: every new thread
// takes some heap for good, and every processor caches what blocked goroutines
// need. So the threads are started beforehand, and the processors are dropped for
// the moment.
func Live() float64 {
	startSpareThreads()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	runtime.GC()
	runtime.GC() // what a sync.Pool holds survives one collection
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

var spareThreads int

// startSpareThreads occupies more threads at once than the runtime will need. It
// keeps them, idle, for later.
func startSpareThreads() {
	n := 2*runtime.GOMAXPROCS(0) + 8
	if n <= spareThreads {
		return
	}
	spareThreads = n
	var locked, done sync.WaitGroup
	locked.Add(n)
	for range n {
		done.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		})
	}
	done.Wait()
}
