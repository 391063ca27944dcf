module github.com/permitgate/permitgate/bench/overload

go 1.26.0

require (
	github.com/failsafe-go/failsafe-go v0.9.8
	github.com/platinummonkey/go-concurrency-limits v1.0.2
	github.com/permitgate/permitgate v0.0.0-00010101000000-000000000000
)

require (
	github.com/bits-and-blooms/bitset v1.24.4 // indirect
	github.com/google/go-cmp v0.6.0 // indirect
	github.com/influxdata/tdigest v0.0.1 // indirect
	go.uber.org/atomic v1.12.0 // indirect
	gonum.org/v1/gonum v0.16.0 // indirect
)

replace github.com/permitgate/permitgate => ../..
