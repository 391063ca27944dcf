package bank

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// An attempt is one run of a transfer through the protocol. It has one owner at
// a time: the call that made it, and then perhaps a retry.
type attempt struct {
	transfer string // the slot's id
	// key is random, so that a late statement of an earlier attempt at the same
	// transfer cannot touch this one.
	key        string
	fate       fate
	unresolved [2]bool // PREPARE was sent, and the transaction is not known to have ended
}

type fate int

const (
	aborted   fate = iota // presumed, until both databases have prepared
	inDoubt               // the log may or may not hold the commit, so only committing is safe
	committed             // the log holds it
)

// With these limits a gid is within PostgreSQL's 199 bytes.
const (
	maxName = 40
	maxID   = 120
)

// gid names a prepared transaction. It must be unique in the whole cluster,
// hence the database. The transfer's id comes last, so it may contain colons.
func (c *Coordinator) gid(a *attempt, db int) string {
	return fmt.Sprintf("%s%d:%s:%s", c.prefix, db, a.key, a.transfer)
}

// parseGID is the inverse of gid.
func (c *Coordinator) parseGID(gid string, db int) (key, transfer string, ok bool) {
	rest, ok := strings.CutPrefix(gid, fmt.Sprintf("%s%d:", c.prefix, db))
	if !ok {
		return "", "", false
	}
	return strings.Cut(rest, ":")
}

// execGID runs a command that ends in a gid. The server takes no parameter
// there, so pgx quotes it.
func execGID(ctx context.Context, conn *pgxpool.Conn, command, gid string) error {
	_, err := conn.Exec(ctx, command+" $1", pgx.QueryExecModeSimpleProtocol, gid)
	return err
}

// isText reports whether s has 1 to limit bytes and PostgreSQL can store it.
func isText(s string, limit int) bool {
	return s != "" && len(s) <= limit && utf8.ValidString(s) && !strings.Contains(s, "\x00")
}

const (
	outOfRange      = "22003"
	checkViolation  = "23514"
	undefinedObject = "42704"
)

func sqlState(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}
