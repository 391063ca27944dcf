//go:build race

package bulkhead_test

// manyCalls is smaller under the race detector, which makes each far slower.
const manyCalls = 20_000
