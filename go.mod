module github.com/permitgate/permitgate

go 1.26.0

require (
	github.com/anishathalye/porcupine v1.3.1
	github.com/felixge/httpsnoop v1.1.0
	github.com/leanovate/gopter v0.2.11
	go.uber.org/atomic v1.12.0
	go.uber.org/goleak v1.3.0
	pgregory.net/rapid v1.3.0
)
