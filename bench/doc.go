// Package bench compares permitgate with its peers: for speed in benchmarks,
// and for behaviour in tests against golang.org/x/sync/semaphore. It is a
// module of its own so that users of the library do not download the peers.
package bench
