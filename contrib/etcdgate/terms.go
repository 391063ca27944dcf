package etcdgate

import "time"

// terms are what the driver has decided, for callers to read. They never change
// once published.
type terms struct {
	// tenure counts up when the member is cut off and when it rejoins. Work is
	// cancelled once the tenure that admitted it is over.
	tenure int64
	// deadline is when to stop admitting, even if the driver has not run by then.
	deadline time.Duration
	// inherited says that units from an earlier tenure are out, and have not fitted
	// the share at any step of this one.
	inherited bool

	limit      int64
	members    int
	joined     bool
	unreadable error
	stall      string // why the member cannot get its share, if it cannot
	failure    string // what the last call to etcd failed with
}
