// Package overload compares limiters under overload, on the simulated backends of
// package sim and, in cmd/backends, on real ones. docs/overload.md has the figures.
//
// Virtual time exists only inside a test, so the simulations are tests. By default
// they are quick checks. With -report they print the full tables, and with -charts
// they redraw the charts:
//
//	go test -run Report -report
//	go test -run Chart -charts ../../docs
package overload
