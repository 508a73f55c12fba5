package agent

import (
	"context"
	"time"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// missedHeartbeats is how many heartbeats an earlier process may have missed and still be taken for a running replica.
const missedHeartbeats = 3

// replicaTimeout bounds how long a look for replicas delays the start or the shutdown.
const replicaTimeout = 3 * time.Second

// hasReplicas reports whether other processes may serve under the agent's id. This one must then not report a
// shutdown or remove the registration, because that would take the others down too.
func (w *worker) hasReplicas() bool { return w.KeepRegistration || w.sawReplica.Load() }

// lookForEarlierReplica must run before the first heartbeat, so that any that the router has heard is another's.
func (w *worker) lookForEarlierReplica(ctx context.Context) {
	if w.hasOwnEndpoint {
		return // The earlier process gets no calls now. It registers again once this one has left.
	}
	w.lookForReplica(ctx, func(stored protocol.Agent, own *credentials) bool {
		return own.RegisteredAt.Sub(stored.LastHeartbeat) < missedHeartbeats*own.heartbeatInterval()
	})
}

// lookForLaterReplica finds a process that has registered since this one, as in a rolling deployment.
func (w *worker) lookForLaterReplica(ctx context.Context) {
	w.lookForReplica(ctx, func(stored protocol.Agent, own *credentials) bool {
		return !stored.RegisteredAt.Equal(own.RegisteredAt)
	})
}

func (w *worker) lookForReplica(ctx context.Context, showsOne func(protocol.Agent, *credentials) bool) {
	own := w.session.current.Load()
	if w.hasReplicas() || own.RegisteredAt.IsZero() { // An older router does not give the time.
		return
	}
	ctx, cancel := context.WithTimeout(ctx, replicaTimeout)
	defer cancel()
	stored, err := own.client.Agent(ctx, own.ID)
	if err == nil && showsOne(stored, own) {
		w.sawReplica.Store(true)
	}
}
