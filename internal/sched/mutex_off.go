//go:build !explore

package sched

import "sync"

// A Mutex is a lock whose Lock is a mark.
type Mutex = sync.Mutex
