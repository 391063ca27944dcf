package etcdgate

import (
	"log/slog"
	"runtime/debug"
)

// reportShares gives each call of f a goroutine, so that it outlasts a panic or a
// runtime.Goexit in one.
func reportShares(shares <-chan int64, f func(int64)) {
	for share := range shares {
		returned := make(chan struct{})
		go func() {
			defer close(returned)
			defer func() {
				if p := recover(); p != nil {
					slog.Error("etcdgate: the function of WithOnShare panicked", "panic", p, "stack", string(debug.Stack()))
				}
			}()
			f(share)
		}()
		<-returned
	}
}
