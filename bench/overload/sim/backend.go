package sim

import (
	"container/heap"
	"math"
	"time"
)

// A Curve gives a backend's throughput, as a share of its peak, with that many
// jobs per worker.
type Curve func(jobsPerWorker float64) float64

// SharpKnee scales perfectly up to one job a worker, and loses throughput beyond.
func SharpKnee(x float64) float64 { return min(x, 1/(1+0.25*max(0, x-1))) }

// Plateau scales perfectly up to one job a worker, and keeps its throughput beyond.
func Plateau(x float64) float64 { return min(x, 1) }

// SoftKnee bends gradually: it reaches 79% at one job a worker, and 96% at two.
func SoftKnee(x float64) float64 { return x / math.Cbrt(1+x*x*x) }

// A Backend shares its workers among its jobs, and finishes work whose client
// has gone. It has no clock: [Backend.Advance] tells it the time.
type Backend struct {
	Workers int
	Curve   Curve
	Pool    bool

	now      time.Duration
	progress float64 // the work that a job running since time 0 would have had
	running  jobs
	load     int64 // the weight of running
	line     []job
}

type job struct {
	weight int64
	work   float64 // in line, what it needs; running, the progress at which it ends
	done   func()
}

// Load returns the jobs being worked on.
func (b *Backend) Load() int64 { return b.load }

// Add starts weight jobs that end together, and then call done.
func (b *Backend) Add(weight int64, work time.Duration, done func()) {
	b.line = append(b.line, job{weight, float64(work), done})
	b.start()
}

// Next returns how long from now the next job ends, if there is one.
func (b *Backend) Next() (time.Duration, bool) {
	if len(b.running) == 0 {
		return 0, false
	}
	return time.Duration(math.Ceil((b.running[0].work-b.progress)/b.speed())) + 1, true
}

// Advance moves to a time no later than Next allows, and ends the jobs then due.
func (b *Backend) Advance(now time.Duration) {
	if len(b.running) > 0 {
		b.progress += float64(now-b.now) * b.speed()
	}
	b.now = now
	for len(b.running) > 0 && b.running[0].work <= b.progress {
		j := heap.Pop(&b.running).(job)
		b.load -= j.weight
		j.done()
	}
	b.start()
}

func (b *Backend) start() {
	for len(b.line) > 0 && (!b.Pool || b.load < int64(b.Workers)) {
		j := b.line[0]
		b.line = b.line[1:]
		j.work += b.progress
		b.load += j.weight
		heap.Push(&b.running, j)
	}
}

func (b *Backend) speed() float64 {
	x := float64(b.load) / float64(b.Workers)
	return b.Curve(x) / x
}

type jobs []job

func (h jobs) Len() int           { return len(h) }
func (h jobs) Less(i, j int) bool { return h[i].work < h[j].work }
func (h jobs) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *jobs) Push(j any)        { *h = append(*h, j.(job)) }

func (h *jobs) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
