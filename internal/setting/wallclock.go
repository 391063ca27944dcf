package setting

import "time"

// A WallClock is the time of day as one replica sees it. The zero WallClock is the machine's.
type WallClock struct{ skew time.Duration }

// SinceEpoch returns the time since 1970.
func (w *WallClock) SinceEpoch() time.Duration { return time.Duration(time.Now().UnixNano()) + w.skew }

func (w *WallClock) wallClock() *WallClock { return w }

type embedsWallClock[C any] interface {
	*C
	wallClock() *WallClock
}

// WrongClock returns an option that sets a limiter's wall clock ahead. It is for simulations,
// whose replicas would otherwise all read the same time.
func WrongClock[Option ~func(*C) error, C any, P embedsWallClock[C]](ahead time.Duration) Option {
	return func(c *C) error {
		P(c).wallClock().skew = ahead
		return nil
	}
}
