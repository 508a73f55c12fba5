package jobs_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/service"
	"github.com/agent-reach/agent-reach/shared/internal/service/jobs"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry/tracing"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

type sent struct {
	to queue.Name
	queue.Message
}

// recorder is a queue that notes what is sent, and then fails with err.
type recorder struct {
	queue.Queue
	sent []sent
	err  error
	log  strings.Builder
}

func (r *recorder) Send(_ context.Context, to queue.Name, message queue.Message) error {
	r.sent = append(r.sent, sent{to, message})
	return r.err
}

func setup() (*jobs.Queue, *recorder) {
	r := &recorder{}
	return service.New(service.Options{Queue: r, Log: slog.New(slog.NewTextHandler(&r.log, nil))}).Jobs, r
}

func TestEachJobGoesToItsQueueInTheReleasedFormat(t *testing.T) {
	q, r := setup()
	q.RunTask(t.Context(), "t_1", protocol.PriorityNormal, time.Minute)
	q.RunTask(t.Context(), "t_2", protocol.PriorityHigh, -time.Minute)
	q.WakeAgent(t.Context(), "worker", time.Second)
	require.NoError(t, q.Redrive(t.Context(), "d_1"))

	// Only a job that the sweep would make up for may be lazy.
	body := func(field string) []byte { return []byte(`{"reach_errand":1,` + field + `}`) }
	assert.Equal(t, []sent{
		{queue.Requests, queue.Message{Body: body(`"task":"t_1"`), Delay: time.Minute, Lazy: true}},
		{queue.Priority, queue.Message{Body: body(`"task":"t_2"`), Lazy: true}},
		{queue.Priority, queue.Message{Body: body(`"agent":"worker"`), Delay: time.Second, Lazy: true}},
		{queue.Requests, queue.Message{Body: body(`"redrive":"d_1"`)}},
	}, r.sent)
}

func TestAProducersEnvelopeIsNeverTakenForAJob(t *testing.T) {
	for _, body := range []string{`{"reach_errand":1,"task":"t_1","payload":null}`, `{"task":"t_1"}`, `not JSON`} {
		_, isJob := jobs.Parse([]byte(body))
		assert.False(t, isJob, body)
	}
	job, isJob := jobs.Parse([]byte(`{"reach_errand":1,"task":"t_1"}`))
	assert.True(t, isJob)
	assert.Equal(t, "t_1", job.Task)
}

func TestAJobCarriesTheXRayTraceThatCausedIt(t *testing.T) {
	const root = "Root=1-5759e988-bd862e3fe1be46a994272793"
	q, r := setup()
	ctx := tracing.WithOrigin(t.Context(), tracing.Origin{XRay: tracing.ParseXRay(root + ";Sampled=1")})
	q.RunTask(ctx, "t_1", protocol.PriorityNormal, 0)

	assert.Contains(t, r.sent[0].TraceHeader, root)
}

func TestAJobThatIsNotSentIsOnlyLoggedUnlessItIsARedrive(t *testing.T) {
	q, r := setup()
	r.err = assert.AnError

	q.RunTask(t.Context(), "t_1", protocol.PriorityNormal, 0)
	assert.Regexp(t, "level=WARN .* task_id=t_1", r.log.String())
	assert.ErrorIs(t, q.Redrive(t.Context(), "d_1"), assert.AnError)
}
