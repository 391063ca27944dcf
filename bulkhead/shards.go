//go:build !explore

package bulkhead

import "hash/maphash"

const shards = 64

func shardOf(seed maphash.Seed, key string) uint64 { return maphash.String(seed, key) % shards }
