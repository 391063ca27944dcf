// Package heaptest weighs the heap for tests that bound a limiter's memory.
package heaptest

import (
	"runtime"
	"sync"
)

// A blocked goroutine needs a wait record. Each processor caches up to 128 of those, and a full
// cache drops 64. Blocking cacheFillers goroutines at once empties the cache, and their
// return fills it to the same level every time.
const cacheFillers = 160

// Live returns the bytes in use, such that two weighings differ only by what the
// test keeps. It is not for parallel tests.
//
// The runtime's own share would otherwise grow with GOMAXPROCS: every new thread
// takes some heap for good, and every processor caches what blocked goroutines
// need. So the threads are started beforehand, and the processors are dropped for
// the moment, but for one whose cache is filled to a known level. A test that keeps many
// goroutines at once calls ReserveGoroutines first.
func Live() float64 {
	startSpareThreads()
	ReserveGoroutines(cacheFillers)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	runtime.GC()
	blockAtOnce(cacheFillers)
	runtime.GC() // what a sync.Pool holds survives one collection
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

var spareGoroutines, spareThreads int

// ReserveGoroutines has the runtime allocate the records of n goroutines now, since the runtime
// never frees them. It adds spares, as each processor holds back some free records from the others.
func ReserveGoroutines(n int) {
	const heldBack = 64
	if n += heldBack * (runtime.GOMAXPROCS(0) + 1); n <= spareGoroutines {
		return
	}
	spareGoroutines = n
	blockAtOnce(n)
}

// blockAtOnce returns after n goroutines have all been waiting, and have ended.
func blockAtOnce(n int) {
	var started, done sync.WaitGroup
	started.Add(n)
	for range n {
		done.Go(func() {
			started.Done()
			started.Wait()
		})
	}
	done.Wait()
}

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
