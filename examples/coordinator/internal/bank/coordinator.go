package bank

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/twopc"
)

// Config says how to run a coordinator.
type Config struct {
	// Name marks this coordinator's prepared transactions. Keep it across
	// restarts, and give each coordinator its own.
	Name      string
	Databases Databases
	// Cap bounds the outstanding transfers. It is text for [permitgate.ParseCap].
	Cap string
	// Reserved is how many prepared transactions to leave to others in each
	// cluster: cap x participants, summed over the other coordinators there.
	Reserved int64
	Meters   metric.MeterProvider // the global one if nil
	Log      *slog.Logger         // the default one if nil
}

// A Coordinator runs transfers, from any number of goroutines.
type Coordinator struct {
	name   string
	prefix string // of every gid of this name's, and of no other name's
	run    string // tells this process from others that had the name
	budget *twopc.Budget
	gauge  metric.Registration
	log    *slog.Logger

	phaseOne, phaseTwo [2]*pgxpool.Pool
	backlog            *pgxpool.Pool
	pools              []*pgxpool.Pool // all of the above

	mu         sync.Mutex // keeps a retry from starting while Close waits for them
	lifetime   context.Context
	stop       context.CancelFunc
	background sync.WaitGroup // the retries, and the sessions that hold the name
}

// Open checks the configuration against the servers, and adopts what earlier
// runs left prepared, which it goes on to resolve in the background. It waits
// for those runs' sessions to end, so give ctx a deadline.
func Open(ctx context.Context, config Config) (*Coordinator, error) {
	c, err := newCoordinator(config)
	if err != nil {
		return nil, err
	}
	if err := c.start(ctx, config); err != nil {
		c.Close()
		return nil, fmt.Errorf("start coordinator %q: %w", c.name, err)
	}
	return c, nil
}

func newCoordinator(config Config) (*Coordinator, error) {
	if !isText(config.Name, maxName) || strings.Contains(config.Name, ":") {
		return nil, invalidConfig("a name must be 1 to %d bytes of UTF-8 with no NUL or colon, got %q", maxName, config.Name)
	}
	if config.Reserved < 0 {
		return nil, invalidConfig("reserved must be at least 0, got %d", config.Reserved)
	}
	limit, err := permitgate.ParseCap(config.Cap)
	if err != nil {
		return nil, err
	}
	c := &Coordinator{
		name:   config.Name,
		prefix: "bank:" + config.Name + ":",
		run:    rand.Text(),
		log:    cmp.Or(config.Log, slog.Default()),
	}
	if c.budget, err = twopc.New(limit.Capacity()); err != nil {
		return nil, err
	}
	if c.gauge, err = c.registerGauge(cmp.Or(config.Meters, otel.GetMeterProvider())); err != nil {
		return nil, err
	}
	c.lifetime, c.stop = context.WithCancel(context.Background())
	return c, nil
}

func (c *Coordinator) start(ctx context.Context, config Config) error {
	if err := withSessions(ctx, config.Databases, func(conns []*pgx.Conn) error {
		if err := checkPair(ctx, conns); err != nil {
			return err
		}
		return checkCapacity(ctx, conns, c.Capacity(), config.Reserved)
	}); err != nil {
		return err
	}
	if err := c.claim(ctx, config.Databases); err != nil {
		return err
	}
	if err := c.keepName(ctx, config.Databases); err != nil {
		return err
	}
	if err := c.connect(ctx, config.Databases); err != nil {
		return err
	}
	return c.adoptLeftovers(ctx)
}

func (c *Coordinator) registerGauge(meters metric.MeterProvider) (metric.Registration, error) {
	meter := meters.Meter("github.com/permitgate/permitgate/examples/coordinator")
	gauge, err := meter.Int64ObservableGauge("twopc.transaction.outstanding",
		metric.WithUnit("{transaction}"),
		metric.WithDescription("Transactions admitted or adopted, and not yet resolved on every participant."))
	if err != nil {
		return nil, err
	}
	name := metric.WithAttributes(attribute.String("twopc.coordinator.name", c.name))
	return meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		o.ObserveInt64(gauge, c.budget.Snapshot().Outstanding, name)
		return nil
	}, gauge)
}

// Capacity returns the cap.
func (c *Coordinator) Capacity() int64 { return c.budget.Snapshot().Capacity }

// Outstanding lists the transfers that may be prepared somewhere, oldest first.
func (c *Coordinator) Outstanding() []twopc.Slot { return c.budget.Slots() }

// Close stops the retries and disconnects. Whatever is still outstanding keeps
// its locks until the next [Open] with this name. Close can be repeated.
func (c *Coordinator) Close() {
	c.mu.Lock()
	c.stop()
	c.mu.Unlock()
	c.background.Wait()
	for _, pool := range c.pools {
		pool.Close()
	}
	if err := c.gauge.Unregister(); err != nil {
		c.log.Warn("unregister the gauge", "error", err)
	}
}

func invalidConfig(format string, args ...any) error {
	return fmt.Errorf("%w: %s", permitgate.ErrInvalidConfig, fmt.Sprintf(format, args...))
}
