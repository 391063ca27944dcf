module github.com/permitgate/permitgate/examples/batch

go 1.26.0

require (
	github.com/permitgate/permitgate v0.0.0-00010101000000-000000000000
	golang.org/x/sync v0.25.0
)

require go.uber.org/atomic v1.12.0 // indirect

replace github.com/permitgate/permitgate => ../..
