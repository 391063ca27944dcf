//go:build explore

package bulkhead

import "hash/maphash"

// The explorer needs each run to repeat, and every lock multiplies its schedules.
const shards = 3

func shardOf(_ maphash.Seed, key string) uint64 {
	if key == "" {
		return 0
	}
	return uint64(key[len(key)-1] % shards)
}
