//go:build unix

package main

import (
	"context"
	"errors"
	"math"
	"testing"
	"testing/synctest"
	"time"
)

func TestOfferCountsOnlyAnswersInTimeAndReportsRealErrors(t *testing.T) {
	broken := errors.New("broken")
	for _, c := range []struct {
		took         time.Duration
		result, want error
		goodput      float64
	}{{deadline / 2, nil, nil, 1000}, {deadline, nil, nil, 0}, {0, errMissed, nil, 0}, {0, broken, broken, 0}} {
		synctest.Test(t, func(t *testing.T) {
			goodput, err := offer(func(context.Context) error { time.Sleep(c.took); return c.result }, 1000, time.Second)
			if err != c.want || math.Abs(goodput-c.goodput) > c.goodput/10 {
				t.Errorf("%+v: got %v and %v", c, goodput, err)
			}
		})
	}
}
