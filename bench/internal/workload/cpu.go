//go:build unix

package workload

import (
	"syscall"
	"time"
)

// onCPU is like timed, but counts the processor time of the whole process, the kernel's
// share included. It is for jobs that spend much of their time asleep.
func onCPU(ops int, job func()) Sample {
	var spent time.Duration
	sample := timed(ops, func() {
		before := cpuTime()
		job()
		spent = cpuTime() - before
	})
	sample.NsPerOp = float64(spent) / float64(ops)
	return sample
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
