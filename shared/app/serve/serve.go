// Package serve hosts the whole router in one process, on an embedded store and queue. It is the
// wiring of `reach serve`, not a stable API.
package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/a2a"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/console"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/httpapi"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/mcp"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/openai"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/openapi"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/adapter"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/embeddings"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/netguard"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/oidc"
	"github.com/agent-reach/agent-reach/shared/internal/queue/localqueue"
	"github.com/agent-reach/agent-reach/shared/internal/service"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/service/bulk"
	"github.com/agent-reach/agent-reach/shared/internal/service/signin"
	"github.com/agent-reach/agent-reach/shared/internal/service/workers"
	"github.com/agent-reach/agent-reach/shared/internal/store/datafolder"
	"github.com/agent-reach/agent-reach/shared/internal/store/pebblestore"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry/prom"
)

// Options say how to run. Only DataDir is required.
type Options struct {
	// Listen overrides the config's server section.
	Listen     string
	DataDir    string
	ConfigFile string
	// Getenv gives the values of the variables in ConfigFile. Nil means os.Getenv.
	Getenv func(string) string
	// AdminKey is the first admin key. Without one the router is open, and listens on loopback only.
	AdminKey string
	// AllowedARNs are the functions and queues that agents and reply_to may name.
	AllowedARNs []string
	SyncBudget  time.Duration
	// Workers bounds the queued calls and notices that are under way at once, and WorkerBytes the size of their tasks.
	// Zero is the default.
	Workers, WorkerBytes int
	Log                  *slog.Logger
}

// The defaults let one agent have 1,024 queued calls open, or calls with 16 MiB of tasks.
const (
	DefaultWorkers     = 3072
	DefaultWorkerBytes = 48 << 20
)

// Server is a running router.
type Server struct {
	url    string
	log    *slog.Logger
	folder *datafolder.Folder
	store  *pebblestore.Store
	queue  *localqueue.Queue
	router *service.Services
	large  *bulk.Gate
	// closers run last to first.
	closers []func() error
	closing sync.Once
	closed  error
}

const (
	loopback    = "127.0.0.1"
	defaultPort = 8000
	readTimeout = time.Minute
	// shutdownTime is how long open requests get to finish. Their calls to agents are cancelled before it starts.
	shutdownTime = 10 * time.Second
)

// Start opens the data folder, applies the config file and listens. The context bounds only the start.
func Start(ctx context.Context, o Options) (*Server, error) {
	s := &Server{log: cmp.Or(o.Log, slog.New(slog.DiscardHandler)), large: bulk.NewGate(maxParsingBytes)}
	if err := s.start(ctx, o); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Server) start(ctx context.Context, o Options) error {
	if auth.Issued(o.AdminKey) {
		return errors.New("REACH_ADMIN_KEY must be a secret of your own, not a key that a router issued")
	}
	metrics := prom.New(s.readState)
	s.log = telemetry.WithObserver(s.log, metrics)
	sampler := s.exportSpans()
	if err := s.open(o.DataDir); err != nil {
		return err
	}
	policy := netguard.Policy{AllowLoopback: true, AllowPrivate: true}
	sockets := newSockets()
	formats := adapter.Options{Policy: policy, Sockets: sockets}
	if err := allowAWSAgents(ctx, &formats, o.AllowedARNs); err != nil {
		return err
	}
	pool := workers.New(workers.Limits{
		Slots: cmp.Or(o.Workers, DefaultWorkers), Bytes: cmp.Or(o.WorkerBytes, DefaultWorkerBytes),
	})
	s.router = service.New(service.Options{
		Store: bulk.Store{Store: s.store}, Queue: s.queue, Agents: leavingGate{adapter.New(formats)},
		Log: s.log, SyncBudget: o.SyncBudget, Attended: pool.Attends, SoleInstance: true, Sampler: sampler,
		Embedders: map[string]embeddings.Embedder{
			"openai": embeddings.NewOpenAI(policy.Client()), "bedrock": newLazyBedrock(),
		},
	})
	s.onClose(func() error { return s.router.Flush(context.Background()) })
	if err := s.applyConfigFile(ctx, o.ConfigFile, o.Getenv); err != nil {
		return err
	}
	listener, err := s.listen(ctx, o)
	if err != nil {
		return err
	}
	// The folder's lock shows that whoever held the leases on record has ended.
	resuming, _ := s.large.Issue(ctx)
	if err := s.router.Takeover.Run(resuming); err != nil {
		s.log.WarnContext(ctx, "some open tasks were not taken up; the sweep will make up for it", "error", err)
	}
	s.startWorkers(pool)

	options := httpapi.Options{Services: s.router, Log: s.log, Backups: s.folder, Metrics: metrics}
	options.SignIn = &signin.Service{
		Configs: s.router.Configs, Records: s.store, Client: oidc.New(policy), Log: s.log, Now: time.Now,
	}
	if o.AdminKey != "" {
		options.AdminKey = func(context.Context) (string, error) { return o.AdminKey, nil }
	}
	api := httpapi.New(options)
	api.MountAgents()
	api.MountRouting()
	api.MountStreams()
	api.MountAdmin()
	console.Mount(api)
	a2a.Mount(api)
	mcp.Mount(api)
	openai.Mount(api)
	openapi.Mount(api)
	s.mountSockets(api, sockets)
	s.serve(listener, api)
	return nil
}

func (s *Server) open(dir string) (err error) {
	s.folder, err = datafolder.Open(dir, time.Now, s.log)
	if err != nil {
		return err
	}
	s.onClose(s.folder.Close)
	s.store, s.queue = s.folder.Store, s.folder.Queue
	return nil
}

func (s *Server) applyConfigFile(ctx context.Context, path string, getenv func(string) string) error {
	if path == "" {
		return nil
	}
	src, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("read the config: %w", err)
	}
	if getenv == nil {
		getenv = os.Getenv
	}
	src, err = config.Fill(src, getenv)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	applied, err := s.router.ConfigEditor.ApplyFile(ctx, src, "file "+filepath.Base(path))
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	for _, warning := range applied.Warnings {
		s.log.WarnContext(ctx, "config", "warning", warning)
	}
	return nil
}

func (s *Server) listen(ctx context.Context, o Options) (net.Listener, error) {
	cfg, err := s.router.Configs.Current(ctx)
	if err != nil {
		return nil, err
	}
	host, port := cmp.Or(cfg.Config.Server.Host, loopback), strconv.Itoa(cmp.Or(cfg.Config.Server.Port, defaultPort))
	asked := cmp.Or(o.Listen, net.JoinHostPort(host, port))
	host, port, err = net.SplitHostPort(asked)
	if err != nil {
		return nil, fmt.Errorf("the address to listen on must be host:port, such as 127.0.0.1:8000, not %q", asked)
	}
	if o.AdminKey == "" {
		warning := "REACH_ADMIN_KEY is not set: the router is open to anyone on this machine"
		if !httpapi.IsLoopback(host) {
			host, warning = loopback, warning+", so it listens on loopback, not on "+asked
		}
		s.log.WarnContext(ctx, warning)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	bound := *listener.Addr().(*net.TCPAddr)
	if bound.IP.IsUnspecified() {
		bound.IP = net.ParseIP(loopback)
	}
	s.url = "http://" + bound.String()
	return listener, nil
}

func (s *Server) serve(listener net.Listener, handler http.Handler) {
	handler = &readerGuard{next: handler, patience: readerPatience, maxBytes: maxUnreadBytes}
	server := &http.Server{
		Handler:  takingTurns(s.large, handler),
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn), MaxHeaderBytes: 64 << 10,
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: readTimeout, IdleTimeout: 2 * time.Minute,
	}
	closeUnusedAtShutdown(server)
	done := make(chan error, 1)
	go func() { done <- server.Serve(listener) }()
	s.onClose(func() error {
		s.router.Stop()
		ctx, cancel := context.WithTimeout(context.Background(), shutdownTime)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close() // Only stalled connections are left.
		}
		if err := <-done; !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	s.log.Info("listening", "url", s.url)
}

// URL is where the router answers.
func (s *Server) URL() string { return s.url }

func (s *Server) onClose(closer func() error) { s.closers = append(s.closers, closer) }

// Drain refuses new requests, and waits until the open calls to agents have finished or ctx ends. Events, reads and
// the sub-requests of those calls are still served. Call Close afterwards.
func (s *Server) Drain(ctx context.Context) {
	s.router.Drain.Close() // Whoever reads the next line may rely on it.
	s.log.InfoContext(ctx, "stopping once the open calls have finished")
	if err := s.router.Drain.Drain(ctx); err != nil {
		s.log.WarnContext(ctx, "cutting the open calls short", "reason", cmp.Or(context.Cause(ctx), err))
	}
}

// Close stops the router, and cuts its open calls short. Open tasks go on at the next start on the same folder.
func (s *Server) Close() error {
	s.closing.Do(func() {
		for _, closer := range slices.Backward(s.closers) {
			s.closed = errors.Join(s.closed, closer())
		}
	})
	return s.closed
}
