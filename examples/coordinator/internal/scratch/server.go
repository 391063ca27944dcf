// Package scratch provides a PostgreSQL server and databases to throw away, for
// the demo and the tests. It needs a Unix system.
package scratch

import "github.com/permitgate/permitgate/internal/testsupport/postgres"

// A Server is a cluster on loopback, in a temporary folder.
type Server = postgres.Server

// The server's functions, which the benchmarks share.
var (
	Start           = postgres.Start
	BinDir          = postgres.BinDir
	ErrNotInstalled = postgres.ErrNotInstalled
)
