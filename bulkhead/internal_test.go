package bulkhead

import (
	"errors"
	"strconv"
	"testing"

	"github.com/permitgate/permitgate"
)

// A call that saw the bulkhead open can reach the table after Close has been.
func TestCloseReachesAPartitionThatIsBeingCreated(t *testing.T) {
	b := must(NewKeyed(1))
	b.Close()
	if _, err := b.table.pin("a"); !errors.Is(err, permitgate.ErrClosed) {
		t.Errorf("got %v, want ErrClosed", err)
	}
}

func TestALockedShardDoesNotStopKeysOfTheOthers(t *testing.T) {
	b := must(NewKeyed(1, WithTotal(1)))
	table := b.table.(*keyed)
	table.shards[0].mu.Lock()
	defer table.shards[0].mu.Unlock()
	served := 0
	for i := range 1000 {
		if key := strconv.Itoa(i); table.shardOf(key) != 0 {
			must(b.TryAcquire(key)).Release()
			served++
		}
	}
	if served < 900 {
		t.Errorf("only %d of 1000 keys avoid one shard", served)
	}
}
