// Package backpressure slows producers to the pace of their consumers, without
// ever stopping them dead at the first stall. A producer takes a permit for each
// item, and the consumer releases it when the item is done. While producers
// wait, the gate refills: first with the units that it withheld at the start,
// then with units lent beyond its capacity, up to a ceiling.
//
// Use it where the capacity is a target that may be overshot for a while, such
// as the items buffered in a pipeline, or to ramp up from a cold start. Where
// the capacity is a hard limit, such as a database's connections, use a
// [permitgate.Gate].
//
// Errors are package permitgate's, and mean the same.
package backpressure
