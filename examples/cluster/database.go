package main

import (
	"net/http"
	"sync"
	"time"
)

const queryTime = 50 * time.Millisecond

// A database is the resource that the replicas share. It has no limit of its own,
// and counts the queries that it has at once.
type database struct {
	mu            sync.Mutex
	running, peak int64
}

func (db *database) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	db.add(1)
	defer db.add(-1)
	select {
	case <-time.After(queryTime):
	case <-r.Context().Done():
	}
}

func (db *database) add(queries int64) {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.running += queries
	db.peak = max(db.peak, db.running)
}

// takePeak returns the most queries at once since the last call.
func (db *database) takePeak() int64 {
	db.mu.Lock()
	defer db.mu.Unlock()
	peak := db.peak
	db.peak = db.running
	return peak
}
