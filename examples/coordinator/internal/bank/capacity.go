package bank

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// checkCapacity refuses a cap that a server could not honour. The server's limit
// is for the whole cluster, so two databases in one count twice.
func checkCapacity(ctx context.Context, conns []*pgx.Conn, capacity, reserved int64) error {
	var clusters [2]string
	var limits [2]int64
	participants := make(map[string]int64)
	for i, conn := range conns {
		// A cluster can have many addresses, and its copies keep its identifier.
		if err := conn.QueryRow(ctx, `
			select concat(system_identifier, ' ', extract(epoch from pg_postmaster_start_time())),
			       current_setting('max_prepared_transactions')::bigint
			from pg_control_system()`).Scan(&clusters[i], &limits[i]); err != nil {
			return fmt.Errorf("read the limit of database %d: %w", i, err)
		}
		participants[clusters[i]]++
	}
	for i, cluster := range clusters {
		if fits := max(limits[i]-reserved, 0) / participants[cluster]; capacity > fits {
			return invalidConfig("cap %d x participants %d + reserved %d exceeds max_prepared_transactions = %d "+
				"in the cluster of database %d, where the largest cap that fits is %d",
				capacity, participants[cluster], reserved, limits[i], i, fits)
		}
	}
	return nil
}
