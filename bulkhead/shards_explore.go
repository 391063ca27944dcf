//go:build explore

package bulkhead

import "hash/maphash"

// The explorer needs each run to repeat, and every lock multiplies its schedules.
const shards = 2

func shardOf(_ maphash.Seed, key string) uint64 { return uint64(len(key) % shards) }
