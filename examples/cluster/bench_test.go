package main

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

// Each iteration is a second. At each move a random third of the members get callers
// for 4/3 of the limit, and the rest get none. The limit is 12 for each member.
func BenchmarkMovingDemand(b *testing.B) {
	for _, c := range []struct {
		members int
		every   time.Duration
		weight  int64
	}{
		{3, time.Second, 1}, {10, time.Second, 1}, {30, time.Second, 1}, {100, time.Second, 1},
		{3, 500 * ms, 4}, {30, 200 * ms, 1},
	} {
		b.Run(fmt.Sprintf("members=%d/every=%v/weight=%d", c.members, c.every, c.weight), func(b *testing.B) {
			f := newFleet(b, common, int64(12*c.members))
			all, random := f.joinMany(c.members), rand.New(rand.NewPCG(1, 2))
			busy := (c.members + 1) / 3
			time.Sleep(2 * time.Second)
			writes, use := f.writes(), 0.0
			moves := 0.0
			move := func() {
				var stops []func()
				for _, i := range random.Perm(c.members)[:busy] {
					stops = append(stops, all[i].load(int(f.limit*4/3/c.weight)/busy, c.weight, 100*ms))
				}
				use += f.use(c.every, all)
				for _, stop := range stops {
					stop()
				}
				moves++
			}
			for b.Loop() {
				for range time.Second / c.every {
					move()
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(100*use/moves, "%use")
			b.ReportMetric(float64(f.writes()-writes)/b.Elapsed().Seconds()/float64(c.members), "writes/member/s")
		})
	}
}
