package bulkhead

import (
	"context"
	"strconv"
	"testing"
)

func TestALockedShardDoesNotStopKeysOfTheOthers(t *testing.T) {
	b, err := NewKeyed(1, WithTotal(1))
	if err != nil {
		t.Fatal(err)
	}
	table := b.table.(*keyed)
	table.shards[0].mu.Lock()
	defer table.shards[0].mu.Unlock()
	served := 0
	for i := range 1000 {
		key := strconv.Itoa(i)
		if shardOf(table.seed, key) != 0 && b.Do(t.Context(), key, func(context.Context) error { return nil }) == nil {
			served++
		}
	}
	if want := 900 * (shards - 1) / shards; served < want {
		t.Errorf("only %d of 1000 keys avoid one shard, want %d", served, want)
	}
}
