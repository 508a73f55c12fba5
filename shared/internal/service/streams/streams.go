// Package streams lets a sender watch a task as it runs. A stream is only a view: nothing that a reader does, or fails
// to do, changes the task.
package streams

import (
	"context"
	"log/slog"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/cursor"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/service/engine"
	"github.com/agent-reach/agent-reach/shared/internal/service/intake"
	"github.com/agent-reach/agent-reach/shared/internal/service/pieces"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// longestTurn is how long a reader's request drives its task, on a host that sets no limit. Then the queue takes over.
const longestTurn = 15 * time.Minute

// Service opens streams.
type Service struct {
	Intake interface {
		Begin(ctx context.Context, by auth.Principal, e protocol.Envelope, w engine.Worker) (intake.Begun, error)
	}
	Tasks  *taskstore.Store
	Pieces *pieces.Store
	Log    *slog.Logger
	Now    func() time.Time
	// Buffered says that the host sends a response only once it is whole. A stream then lasts for SyncBudget at most.
	Buffered   bool
	SyncBudget time.Duration
	// SoleInstance says that every write to a task is made on this instance, which tells its readers at once.
	SoleInstance bool
	// Running ends when the host stops.
	Running context.Context
}

// Open makes a request a task, as Intake.Route does, and follows it. The agent streams only if the request asks for
// that. The task is driven from here for as long as ctx's deadline allows, so the Stream must be closed.
//
// The envelope holds the ids for a refusal. After an error other than *intake.Interrupted, no task was made.
func (s *Service) Open(
	ctx context.Context, by auth.Principal, request protocol.Envelope,
) (*Stream, protocol.Envelope, error) {
	bufferedUntil := s.Now().Add(s.SyncBudget) // Admission may take seconds, and counts too.
	begun, err := s.Intake.Begin(ctx, by, request, s.workerFor(ctx))
	if err != nil {
		return nil, begun.IDs, err
	}
	// The engine changes its handle, so the reader needs one of its own.
	t, err := begun.Task.Copy()
	if err != nil {
		return nil, begun.IDs, intake.AfterRecording(begun.IDs, err)
	}
	driven := make(chan struct{})
	go func() {
		defer close(driven)
		// After a failure the sweep takes the task up, and the reader sees that too.
		if err := telemetry.Guard(ctx, s.Log, begun.Drive, "task_id", begun.IDs.TaskID); err != nil {
			s.Log.WarnContext(ctx, "a streamed task is left to the sweep", "task_id", begun.IDs.TaskID, "error", err)
		}
	}()
	stream := &Stream{service: s, task: t, cursor: cursor.AtTurn(t.Task), bufferedUntil: bufferedUntil, driven: driven}
	return stream, begun.IDs, nil
}

func (s *Service) workerFor(ctx context.Context) engine.Worker {
	now := s.Now()
	worker := engine.Worker{Caller: ctx, Stop: s.Running, Until: now.Add(s.SyncBudget), Reads: true}
	if s.Buffered {
		return worker
	}
	worker.Began, worker.Until = now, now.Add(longestTurn)
	if deadline, ok := ctx.Deadline(); ok {
		worker.Until = now.Add(time.Until(deadline))
	}
	return worker
}

// Follow follows a task that the principal may see, after the event with the given id. An empty id is the start.
func (s *Service) Follow(ctx context.Context, by auth.Principal, taskID, lastEventID string) (*Stream, error) {
	bufferedUntil := s.Now().Add(s.SyncBudget)
	t, err := s.Tasks.LoadVisible(ctx, by, taskID)
	if err != nil {
		return nil, err
	}
	after, err := cursor.After(lastEventID)
	if err != nil {
		return nil, err
	}
	return &Stream{service: s, task: t, cursor: after, bufferedUntil: bufferedUntil}, nil
}

// FollowTurn is Follow from the sender's last request: it leaves out the questions that have been answered.
func (s *Service) FollowTurn(ctx context.Context, by auth.Principal, taskID string) (*Stream, error) {
	stream, err := s.Follow(ctx, by, taskID, "")
	if err == nil {
		stream.cursor = cursor.AtTurn(stream.task.Task)
	}
	return stream, err
}

// AgentLog gives the log of an A2A server's own events in a task's open call. It is empty if no call is open,
// unless a cancel has just cut one short.
func (s *Service) AgentLog(ctx context.Context, t *task.Task) (string, error) {
	const hangUpTime = 5 * time.Second
	justCancelled := t.Status == protocol.TaskCancelled && s.Now().Sub(t.FinishedAt) < hangUpTime
	if t.Phase != task.Calling && !justCancelled || t.Mirror.Answer == nil || !t.AsksForStream() {
		return "", nil
	}
	reader := s.Pieces.NewReader(t.ID)
	defer reader.Close()
	content, inMemory := reader.InMemory(t.Attempt())
	if inMemory {
		return content.Events, nil
	}
	content, err := reader.Stored(ctx, t.Attempt())
	return content.Events, err
}

// Patience is how long the host can keep a caller waiting for a response of which nothing has been sent.
func (s *Service) Patience(ctx context.Context) time.Duration {
	// API Gateway drops a streamed response after five minutes of silence.
	const longestSilence, timeToAnswer = 280 * time.Second, 5 * time.Second
	deadline, limited := ctx.Deadline()
	switch {
	case s.Buffered:
		return s.SyncBudget
	case limited:
		return min(time.Until(deadline)-timeToAnswer, longestSilence)
	default:
		return protocol.MaxTaskTimeout.Duration()
	}
}
