package e2e

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/app/serve"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/netguard"
	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/queue/localqueue"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/store/memstore"
)

const adminKey = "the-first-admin-key"

// host is a router under test. As a caller it is the admin.
type host struct {
	caller
	log *logBuffer
	// closeLast is for agents' servers. They outlive the router, or it might call a port that
	// another test has since been given.
	closeLast func(func())
	// waitUntilIdle returns once the router has nothing more to send.
	waitUntilIdle func()

	options serve.Options
	served  *serve.Server
}

func newHost(t *testing.T) *host {
	var closers []func()
	t.Cleanup(func() {
		for _, closer := range closers {
			closer()
		}
	})
	return &host{
		caller:    caller{t: t, key: adminKey},
		log:       &logBuffer{},
		closeLast: func(closer func()) { closers = append(closers, closer) },
	}
}

func (h *host) server(handler http.HandlerFunc) (url string) {
	server := httptest.NewServer(handler)
	h.closeLast(server.Close)
	return server.URL
}

// serveRouter marks the test as parallel and starts the router of `reach serve`, with a config if one is given.
func serveRouter(t *testing.T, config string, adjust ...func(*serve.Options)) *host {
	t.Helper()
	t.Parallel()
	h := newHost(t)
	h.waitUntilIdle = h.finishAndClose
	h.options = serve.Options{
		Listen:   "127.0.0.1:0",
		DataDir:  t.TempDir(),
		AdminKey: adminKey,
		Log:      serve.NewLogger(h.log, false),
	}
	for _, change := range adjust {
		change(&h.options)
	}
	h.start()
	if config != "" {
		h.configure(config)
	}
	return h
}

func (h *host) start() {
	h.t.Helper()
	served, err := serve.Start(h.t.Context(), h.options)
	require.NoError(h.t, err)
	h.t.Cleanup(func() { assert.NoError(h.t, served.Close()) })
	h.served, h.url, h.key = served, served.URL(), h.options.AdminKey
}

// restart uses the same data folder and a new port.
func (h *host) restart() {
	h.t.Helper()
	require.NoError(h.t, h.served.Close())
	h.start()
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(line)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// cluster is what instances share, as Lambda functions do. Nothing sweeps unless the test does.
type cluster struct {
	blank   *host
	store   *memstore.Store
	queue   *trackedQueue
	skipped atomic.Int64
}

// clusterRouter marks the test as parallel and starts a cluster's first instance, which consumes the queues.
func clusterRouter(t *testing.T, config string) *instance {
	t.Helper()
	t.Parallel()
	c := &cluster{blank: newHost(t)}
	c.blank.waitUntilIdle = c.drain
	c.queue = newTrackedQueue(localqueue.InMemory(), c.now)
	c.store = memstore.New(c.now)
	first := c.another()
	var consumers sync.WaitGroup
	t.Cleanup(consumers.Wait)
	for _, name := range queue.Names {
		consumers.Go(func() { first.consume(name) })
	}
	if config != "" {
		first.configure(config)
	}
	return first
}

func (c *cluster) now() time.Time { return time.Now().Add(time.Duration(c.skipped.Load())) }

// skip moves every instance's clock forward.
func (c *cluster) skip(d time.Duration) { c.skipped.Add(int64(d)) }

// skipToNext moves the clocks to the start of a minute or a day, so that none ends during the test.
func (c *cluster) skipToNext(unit time.Duration) {
	c.skip(c.now().Truncate(unit).Add(unit).Sub(c.now()))
}

var loopbackAllowed = netguard.Policy{AllowLoopback: true}

// another starts an instance that only serves HTTP.
func (c *cluster) another() *instance { return c.anotherUnder(loopbackAllowed) }

func (c *cluster) anotherUnder(policy netguard.Policy) *instance { return c.startInstance(policy, 0) }

var errStoreAway = errors.New("dial table.internal: connection refused")

type faultyStore struct {
	store.Store
	away *atomic.Bool
}

func unless[T any](away *atomic.Bool, call func() (T, error)) (none T, _ error) {
	if away.Load() {
		return none, errStoreAway
	}
	return call()
}

func (s faultyStore) Get(ctx context.Context, key store.Key) (store.Record, error) {
	return unless(s.away, func() (store.Record, error) { return s.Store.Get(ctx, key) })
}

func (s faultyStore) Put(ctx context.Context, record store.Record) error {
	_, err := unless(s.away, func() (any, error) { return nil, s.Store.Put(ctx, record) })
	return err
}

func (s faultyStore) Delete(ctx context.Context, key store.Key) error {
	_, err := unless(s.away, func() (any, error) { return nil, s.Store.Delete(ctx, key) })
	return err
}

func (s faultyStore) Scan(ctx context.Context, partition string, within store.Range) ([]store.Record, error) {
	return unless(s.away, func() ([]store.Record, error) { return s.Store.Scan(ctx, partition, within) })
}

func (s faultyStore) List(ctx context.Context, listing store.Listing, within store.Range) ([]store.Entry, error) {
	return unless(s.away, func() ([]store.Entry, error) { return s.Store.List(ctx, listing, within) })
}

func (s faultyStore) Add(
	ctx context.Context, key store.Key, deltas map[string]int64, expires time.Time,
) (map[string]int64, error) {
	return unless(s.away, func() (map[string]int64, error) { return s.Store.Add(ctx, key, deltas, expires) })
}

func (s faultyStore) Counters(ctx context.Context, partition string) (map[string]map[string]int64, error) {
	return unless(s.away, func() (map[string]map[string]int64, error) { return s.Store.Counters(ctx, partition) })
}
