//go:build !race

package permitgate_test

const raceDetector = false
