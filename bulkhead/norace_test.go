//go:build !race

package bulkhead_test

const manyCalls = 1_000_000
