// Package explore holds tests only. They run the gate's production code under a
// scheduler that picks who moves at each atomic and channel operation:
//
//	go test -tags explore -v ./proptest/explore
//
// Use it after any change to how the gate synchronises. docs/verification.md
// says what it covers, and how to replay a schedule.
package explore
