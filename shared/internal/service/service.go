// Package service wires the router's services together. Each of them is a package of its own, below this one.
package service

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/balance"
	"github.com/agent-reach/agent-reach/shared/internal/core/slots"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/embeddings"
	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/service/agents"
	"github.com/agent-reach/agent-reach/shared/internal/service/approvals"
	"github.com/agent-reach/agent-reach/shared/internal/service/audit"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/service/batch"
	"github.com/agent-reach/agent-reach/shared/internal/service/bookmarks"
	"github.com/agent-reach/agent-reach/shared/internal/service/budgets"
	"github.com/agent-reach/agent-reach/shared/internal/service/configs"
	"github.com/agent-reach/agent-reach/shared/internal/service/consumer"
	"github.com/agent-reach/agent-reach/shared/internal/service/conversations"
	"github.com/agent-reach/agent-reach/shared/internal/service/crowding"
	"github.com/agent-reach/agent-reach/shared/internal/service/deadletter"
	"github.com/agent-reach/agent-reach/shared/internal/service/deadlock"
	"github.com/agent-reach/agent-reach/shared/internal/service/drain"
	"github.com/agent-reach/agent-reach/shared/internal/service/drops"
	"github.com/agent-reach/agent-reach/shared/internal/service/engine"
	"github.com/agent-reach/agent-reach/shared/internal/service/governance"
	"github.com/agent-reach/agent-reach/shared/internal/service/intake"
	"github.com/agent-reach/agent-reach/shared/internal/service/intents"
	"github.com/agent-reach/agent-reach/shared/internal/service/jobs"
	"github.com/agent-reach/agent-reach/shared/internal/service/limiter"
	"github.com/agent-reach/agent-reach/shared/internal/service/outbox"
	"github.com/agent-reach/agent-reach/shared/internal/service/picker"
	"github.com/agent-reach/agent-reach/shared/internal/service/pieces"
	"github.com/agent-reach/agent-reach/shared/internal/service/query"
	"github.com/agent-reach/agent-reach/shared/internal/service/stalls"
	"github.com/agent-reach/agent-reach/shared/internal/service/streams"
	"github.com/agent-reach/agent-reach/shared/internal/service/sweeper"
	"github.com/agent-reach/agent-reach/shared/internal/service/takeover"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
	"github.com/agent-reach/agent-reach/shared/internal/service/teaching"
	"github.com/agent-reach/agent-reach/shared/internal/service/tree"
	"github.com/agent-reach/agent-reach/shared/internal/service/unrouted"
	"github.com/agent-reach/agent-reach/shared/internal/service/usage"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry/tracing"
)

// DefaultSyncBudget outlasts the default chain timeout, for a host with no gateway in front.
const DefaultSyncBudget = 2 * time.Minute

// Options are the ports on which the services run. Store, Queue and Agents are required.
type Options struct {
	Store     store.Store
	Queue     queue.Queue
	Agents    agents.Formats
	Embedders map[string]embeddings.Embedder
	Tracer    tracing.Tracer
	Log       *slog.Logger
	Now       func() time.Time
	// SyncBudget is how long a caller may be kept waiting.
	SyncBudget time.Duration
	// Sampler is for a host that exports spans.
	Sampler tracing.Sampler
	// BufferedStreams is for a host that sends a response only once it is whole. A stream then ends with the budget.
	BufferedStreams bool
	// SoleInstance says that no other instance shares the store, so streams may write and poll it less often.
	SoleInstance bool
	// ConsumerInstances is how many instances work off a queue, on a host where an open call keeps its instance from
	// taking other messages. One agent's slow calls may hold half of them.
	ConsumerInstances int
	// Attended is for a host in which jobs wait for workers. It names their tasks, which the sweep then leaves alone.
	Attended func(id string, now time.Time) bool
}

// Services are one instance of the router: those services that hosts and inbound packages call. Any number of
// instances may share a store and its queues.
type Services struct {
	Intake        *intake.Intake
	Query         *query.Query
	Batch         *batch.Service
	Streams       *streams.Service
	Conversations *conversations.Service
	Bookmarks     *bookmarks.Service
	Consumer      *consumer.Consumer
	Sweeper       *sweeper.Sweeper
	Outbox        *outbox.Outbox
	Approvals     *approvals.Service
	Audit         *audit.Log
	Usage         *usage.Service
	Auth          *auth.Service
	Agents        *agents.Registry
	Configs       *configs.Store
	ConfigEditor  *configs.Editor
	DeadLetters   *deadletter.Box
	Jobs          *jobs.Queue
	RuleCounter   *governance.Counter
	Unrouted      *unrouted.Log
	Teacher       *teaching.Teacher
	Drain         *drain.Gate
	Takeover      *takeover.Takeover
	SyncBudget    time.Duration
	// Stop cuts the calls in flight short, and sends waiting callers away with their task ids. The tasks go back to
	// the queue, having spent no attempt.
	Stop func()
}

// New wires the services. It starts nothing and calls nothing.
func New(o Options) *Services {
	log := cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	tracer := cmp.Or[tracing.Tracer](o.Tracer, tracing.Off{})
	if o.Now == nil {
		o.Now = time.Now
	}
	now := func() time.Time { return o.Now().UTC().Truncate(time.Microsecond) }
	running, stop := context.WithCancel(context.Background())
	budget := cmp.Or(o.SyncBudget, DefaultSyncBudget)

	// Credentials, the config and the agents.
	keys := auth.New(o.Store, now)
	trail := &audit.Log{Records: o.Store, Log: log, Now: now}
	versions := configs.New(o.Store, now, log)
	queued := &jobs.Queue{Queues: o.Queue, Log: log}
	directory := agents.NewDirectory(o.Store, versions, now)
	client := &agents.Client{
		Directory: directory, Formats: o.Agents, Auth: keys, Tracer: tracer, Log: log, Now: now,
		ExportsSpans: o.Sampler != nil,
	}
	classifier := intents.New(o.Store, o.Embedders, now, log)
	trainer := &intents.Trainer{Service: classifier, Configs: versions, Agents: directory}
	registry := &agents.Registry{
		Directory: directory, Configs: versions, Formats: o.Agents, Auth: keys, Trainer: trainer, Jobs: queued,
		Audit: trail, Log: log, Now: now,
	}
	versions.Inspector, versions.Agents = registry, directory

	// Tasks, and what drives them.
	counter := governance.NewCounter(o.Store, now, log)
	letters := &deadletter.Box{Store: o.Store, Queues: o.Queue, Jobs: queued, Log: log, Now: now}
	tasks := &taskstore.Store{
		Records: o.Store, Configs: versions, Jobs: queued, RuleCounter: counter, Log: log, Now: now,
		Attended: o.Attended,
	}
	memory := &conversations.Service{Records: o.Store, Configs: versions, Tasks: tasks, Agents: directory, Now: now}
	tasks.Conversations = memory
	limits := &budgets.Service{Records: o.Store, Configs: versions, Tasks: tasks, Log: log, Now: now}
	tasks.Budgets = limits
	misses := unrouted.New(o.Store, versions, now, log)
	parked := taskstore.Parked{Tasks: tasks}
	permits := &limiter.Limiter{
		Records: o.Store, Agents: directory, Tasks: tasks, Parked: parked, Jobs: queued, Log: log, Now: now,
	}
	deadlocks := &deadlock.Detector{Records: o.Store, Tasks: tasks, Agents: directory, Limiter: permits, Jobs: queued}
	tasks.Permits = permits
	picks := &picker.Picker{
		Configs: versions, Agents: directory, Intents: classifier, Client: client, Balancer: &balance.Balancer{},
		Schemas: slots.NewCache(), Now: now,
	}
	trees := &tree.Trees{Records: o.Store, Configs: versions, Tasks: tasks, Log: log, Now: now}
	decisions := &approvals.Service{Tasks: tasks, Configs: versions, Audit: trail, Auth: keys, Log: log, Now: now}
	notices := &outbox.Outbox{
		Tasks: tasks, Agents: directory, Client: client, Addresses: o.Agents, DeadLetters: letters, Log: log, Now: now,
		Trees: trees, Conversations: memory, Decisions: decisions,
	}
	gate := &drain.Gate{Configs: versions, Agents: directory, Tasks: tasks}
	text := &pieces.Store{Records: o.Store, Log: log, SoleInstance: o.SoleInstance}
	runner := &engine.Engine{
		Tasks: tasks, Configs: versions, Picker: picks, Limiter: permits, Agents: directory, Client: client,
		Parked: parked, Deadlocks: deadlocks, Crowding: crowding.New(o.Store, o.ConsumerInstances, log),
		Outbox: notices, Jobs: queued, Balancer: picks.Balancer, Tracer: tracer, Log: log, Now: now, SyncBudget: budget,
		Trees: trees, Drain: gate, Conversations: memory, Unrouted: misses, Pieces: text, Budgets: limits,
		Drops: &drops.Service{Records: o.Store, Tasks: tasks, Now: now},
	}

	// What callers, queues and the schedule reach.
	s := &Services{
		Outbox: notices, Auth: keys, Agents: registry, Configs: versions, DeadLetters: letters, Jobs: queued,
		RuleCounter: counter, SyncBudget: budget, Stop: stop, Drain: gate, Conversations: memory, Unrouted: misses,
		Approvals: decisions, Audit: trail, Usage: &usage.Service{Records: o.Store, Bills: tasks, Now: now},
	}
	s.Takeover = &takeover.Takeover{Configs: versions, Tasks: tasks, Picker: picks, Jobs: queued, Now: now}
	s.Intake = &intake.Intake{
		Tasks: tasks, Configs: versions, Picker: picks, Engine: runner, Agents: directory, Addresses: o.Agents,
		RuleCounter: counter, Tracer: tracer, Log: log, Now: now, SyncBudget: budget, Running: running, Trees: trees,
		Conversations: memory, Unrouted: misses, Pieces: &pieces.Inbox{Pieces: text, Tasks: tasks, Agents: directory},
		Audit: trail, Budgets: limits, Sampler: o.Sampler,
	}
	s.Streams = &streams.Service{
		Intake: s.Intake, Tasks: tasks, Pieces: text, Log: log, Now: now, Buffered: o.BufferedStreams,
		SyncBudget: budget, Running: running, SoleInstance: o.SoleInstance,
	}
	s.Bookmarks = &bookmarks.Service{Records: o.Store, Configs: versions, Conversations: memory, Now: now}
	s.Consumer = &consumer.Consumer{
		Configs: versions, Engine: runner, Intake: s.Intake, Outbox: notices, DeadLetters: letters, Log: log, Now: now,
	}
	s.Sweeper = &sweeper.Sweeper{
		Records: o.Store, Configs: versions, Tasks: tasks, Picker: picks, Agents: directory, Client: client,
		Registry: registry, Limiter: permits, DeadLetters: letters, Trainer: trainer, Jobs: queued, Log: log, Now: now,
		Usage:  s.Usage,
		Stalls: &stalls.Service{Records: o.Store, Tasks: tasks, Agents: directory, Log: log, Now: now},
	}
	s.Query = &query.Query{
		Tasks: tasks, Records: o.Store, Configs: versions, Rules: picks, RuleCounter: counter,
		DeadLetters: letters, Sweeper: s.Sweeper, Now: now, SyncBudget: budget, Running: running, Directory: directory,
	}
	s.Batch = &batch.Service{
		Tasks: tasks, Query: s.Query, Intake: s.Intake, Audit: trail, Log: log, Now: now, SyncBudget: budget,
	}
	replayer := &picker.Replayer{Picker: picks, Tasks: tasks, Unrouted: misses, Examples: trainer}
	s.ConfigEditor = &configs.Editor{Store: versions, Trainer: trainer, Replayer: replayer, Jobs: queued}
	s.Teacher = &teaching.Teacher{Configs: versions, Editor: s.ConfigEditor, Agents: directory}
	return s
}

// Flush writes the rule counts and unrouted phrases that wait in this instance's memory. A host calls it last.
func (s *Services) Flush(ctx context.Context) error {
	return errors.Join(s.RuleCounter.Flush(ctx), s.Unrouted.Flush(ctx))
}
