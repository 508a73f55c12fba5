package a2a_test

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/test/inboundtest"
)

// session is a client that writes down all that it is answered.
type session struct {
	t      *testing.T
	ctx    context.Context
	client *a2aclient.Client
	// server is where the gates are, and gate is this session's.
	server, gate string
	streams      bool
	// polled says that the router learns of the next events by polling. A task does not say which chunk was the last.
	polled bool

	transcript []string
	// names replaces each id by the order in which it appeared, so that equal ids stay equal.
	names map[string]string
}

// message makes a message with a script, in which GATE stands for the session's gate.
func (s *session) message(script string, parts ...*a2a.Part) *a2a.Message {
	message := a2a.NewMessage(a2a.MessageRoleUser, parts...)
	var steps any
	require.NoError(s.t, json.Unmarshal([]byte(strings.ReplaceAll(script, "GATE", s.gate)), &steps))
	message.SetMeta("script", steps)
	s.names[message.ID] = fmt.Sprint("sent ", len(s.names))
	return message
}

func (s *session) openGate() {
	resp, err := http.Post(s.server+"/gates/"+s.gate, "", nil)
	require.NoError(s.t, err)
	resp.Body.Close()
}

// send sends a message, streamed or not, and gives the ids in the answer.
func (s *session) send(message *a2a.Message) a2a.TaskInfo {
	return s.sendRequest(&a2a.SendMessageRequest{Message: message})
}

func (s *session) sendRequest(req *a2a.SendMessageRequest) a2a.TaskInfo {
	if s.streams {
		return s.read(s.client.SendStreamingMessage(s.ctx, req), nil)
	}
	result, err := s.client.SendMessage(s.ctx, req)
	s.note(result, err)
	if err != nil {
		return a2a.TaskInfo{}
	}
	return result.TaskInfo()
}

// read writes down a stream, and shows each event to a function that may act on it.
func (s *session) read(events iter.Seq2[a2a.Event, error], each func(a2a.Event)) (ids a2a.TaskInfo) {
	for event, err := range events {
		if err != nil {
			s.note(nil, err)
			break
		}
		s.note(a2a.StreamResponse{Event: event}, nil)
		ids = event.TaskInfo()
		if each != nil {
			each(event)
		}
	}
	return ids
}

func (s *session) get(id a2a.TaskID, historyLength *int) {
	s.note(s.client.GetTask(s.ctx, &a2a.GetTaskRequest{ID: id, HistoryLength: historyLength}))
}

// await writes down the task once it is as wanted.
func (s *session) await(id a2a.TaskID, state a2a.TaskState, artifacts int) {
	require.Eventually(s.t, func() bool {
		got, err := s.client.GetTask(s.ctx, &a2a.GetTaskRequest{ID: id})
		return err == nil && got.Status.State == state && len(got.Artifacts) == artifacts
	}, inboundtest.Patience, pollInterval)
	s.get(id, nil)
}

func (s *session) note(answer any, err error) {
	if err != nil {
		answer = map[string]string{"error": a2a.ErrorReason(err), "message": err.Error()}
	}
	var value any
	require.NoError(s.t, json.Unmarshal(jsontext.Raw(answer), &value))
	s.transcript = append(s.transcript, string(jsontext.Raw(s.withoutIDsAndTimes("", value))))
}

// addedByRouter are the keys that the router adds to the metadata of a task and of a message.
var addedByRouter = map[string][]string{
	"metadata": {"trace_id", "agent"}, "messageMetadata": {"trace_id", "correlation_id", "context"},
}

func (s *session) withoutIDsAndTimes(key string, value any) any {
	switch value := value.(type) {
	case []any:
		for i := range value {
			value[i] = s.withoutIDsAndTimes(key, value[i])
		}
	case map[string]any:
		delete(value, "timestamp")
		if s.polled {
			delete(value, "lastChunk")
		}
		isTask := value["id"] != nil && value["status"] != nil
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if metadata, ok := value[name].(map[string]any); ok && (isTask || name == "messageMetadata") {
				for _, added := range addedByRouter[name] {
					delete(metadata, added)
				}
				if len(metadata) == 0 {
					delete(value, name)
					continue
				}
			}
			value[name] = s.withoutIDsAndTimes(name, value[name])
		}
	case string:
		isID := slices.Contains([]string{"id", "taskId", "contextId", "messageId", "referenceTaskIds", "gate"}, key)
		if isID && value != "" {
			if s.names[value] == "" {
				s.names[value] = fmt.Sprint("id ", len(s.names))
			}
			return s.names[value]
		}
	}
	return value
}
