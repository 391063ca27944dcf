module github.com/permitgate/permitgate/examples/chain

go 1.26.0

require (
	github.com/failsafe-go/failsafe-go v0.9.8
	github.com/permitgate/permitgate v0.0.0-00010101000000-000000000000
	github.com/permitgate/permitgate/contrib/grpcgate v0.0.0-00010101000000-000000000000
	google.golang.org/grpc v1.85.0
	google.golang.org/protobuf v1.36.12
)

require (
	github.com/bits-and-blooms/bitset v1.24.4 // indirect
	github.com/felixge/httpsnoop v1.1.0 // indirect
	github.com/influxdata/tdigest v0.0.1 // indirect
	go.uber.org/atomic v1.12.0 // indirect
	golang.org/x/net v0.60.0 // indirect
	golang.org/x/sys v0.48.0 // indirect
	golang.org/x/text v0.42.0 // indirect
	google.golang.org/genproto/googleapis/rpc v0.0.0-20260817212433-ac3dfec99bb1 // indirect
)

replace (
	github.com/permitgate/permitgate => ../..
	github.com/permitgate/permitgate/contrib/grpcgate => ../../contrib/grpcgate
)
