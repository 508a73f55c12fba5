//go:build aws

package stack

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/test/stacktest"
)

func TestAPlannerIsToldEachStepOfItsExecutor(t *testing.T) {
	t.Parallel()
	for name, wrap := range map[string]func(id, envelope string) string{
		"bare": func(_, envelope string) string { return envelope },
		"SNS": func(id, envelope string) string {
			return fmt.Sprintf(`{"Type":"Notification","MessageId":%q,"TopicArn":%q,"Message":%q}`,
				id, stacktest.ARN("sns", "jobs"), envelope)
		},
		"EventBridge": func(id, envelope string) string {
			return fmt.Sprintf(`{"version":"0","id":%q,"detail-type":"Job","source":"shop","detail":%s}`, id, envelope)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := deploy(t, nil)
			planner, executor := s.serveAgent(always("{}")), s.serveAgent(always(`{"status":"accepted"}`))
			token := s.register("planner", planner)
			s.register("executor", executor)
			awaitNotice := func(status string) {
				s.workUntil(func() bool { return strings.Contains(planner.inbox.String(), `"status":"`+status+`"`) })
				planner.inbox.await(t, "envelope.payload.status", status,
					"envelope.correlation_id", "c1", "envelope.trace_id", "the export")
			}

			const request = `{"sender":"planner","receiver":"executor","correlation_id":"c1",` +
				`"trace_id":"the export","payload":{"task_id":"job-7"}}`
			s.produce(queue.Requests, wrap("m0", request))
			awaitNotice("accepted")
			for _, status := range []string{"running", "succeeded"} {
				event := `{"sender":"executor","msg_type":"event","correlation_id":"c1",` +
					`"payload":{"task_id":"job-7","status":"` + status + `"}}`
				s.produce(queue.Events, wrap(status, event))
				awaitNotice(status)
			}

			given := executor.inbox.await(t, "envelope.trace_id", "the export", "envelope.correlation_id", "c1")
			s.assertReceived(executor, 1)
			assert.Contains(t, given.Get("xray").Str, "Root="+sampleRoot,
				"the producer's X-Ray trace survives the queue")
			s.segments.await(t, "name", "executor", "trace_id", sampleRoot, "annotations.trace_id", "the export")
			task := s.must(token, "GET /tasks/"+given.Get("envelope.task_id").Str, "")
			assert.JSONEq(t, `["pending","sent","accepted","running","succeeded"]`, task.Get("history.#.status").Raw)
		})
	}
}

func TestAMalformedMessageHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	s := deploy(t, nil)
	// Neither call ends before both have begun.
	var both sync.WaitGroup
	both.Add(2)
	worker := s.serveAgent(func(gjson.Result) string {
		both.Done()
		both.Wait()
		return "1"
	})
	s.register("worker", worker)
	for _, body := range []string{
		`{"receiver":"worker","payload":1}`,
		`{"payload": oops`,
		`{"receiver":"worker","payload":2}`,
	} {
		s.produce(queue.Priority, body)
	}
	assert.Empty(t, s.poll(queue.Priority, "dispatch"))
	s.workUntil(func() bool { return s.must(adminKey, "GET /tasks?status=succeeded", "").Get("tasks.#").Int() == 2 })
	worker.inbox.await(t, "envelope.priority", "high")

	letters := s.must(adminKey, "GET /dead-letters", "").Get("dead_letters").Array()
	require.Len(t, letters, 1)
	assert.Equal(t, `{"payload": oops`, letters[0].Get("body").Str)
	assert.Equal(t, "priority", letters[0].Get("source").Str)
	assert.Contains(t, letters[0].Get("reason").Str, "JSON")
}

func TestOnlyTheMessageThatFailedComesAgainAndSoon(t *testing.T) {
	t.Parallel()
	s := deploy(t, nil)
	s.produce(queue.Events,
		`{"sender":"worker","msg_type":"event","correlation_id":"too early","payload":{"status":"running"}}`)
	s.produce(queue.Events, `not an envelope`)
	failed := s.poll(queue.Events, "ingest")
	require.Len(t, failed, 1)
	// poll hid it for an hour, so it is back only if ingest released it.
	var again []string
	require.Eventually(t, func() bool {
		again = s.poll(queue.Events, "ingest")
		return len(again) > 0
	}, patience, 10*moment)
	assert.Equal(t, failed, again)
}

func TestWhatTheQueuesGaveUpOnCanBeRedriven(t *testing.T) {
	t.Parallel()
	s := deploy(t, nil)
	worker := s.serveAgent(always("1"))
	s.register("worker", worker)
	s.produce(queue.Requests.Dead(), `{"receiver":"worker","payload":1}`)
	s.workUntil(func() bool { return s.sample("sweep").Get("dead_letters").Int() == 1 })
	id := s.must(adminKey, "GET /dead-letters", "").Get("dead_letters.0.id").Str
	s.must(adminKey, "POST /dead-letters/"+id+"/redrive", "")
	s.workUntil(func() bool { return worker.received() > 0 })
	s.assertReceived(worker, 1)
}
