package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// answer is one scripted answer. Status zero loses the connection.
type answer struct {
	status int
	body   string
	header http.Header
}

// script answers in order, repeats its last answer, and records what it was asked.
// It uses no network, so that tests of waiting can run on synctest's clock.
type script struct {
	answers  []answer
	requests []*http.Request
	bodies   []string
}

func (s *script) RoundTrip(r *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(r.Body)
	next := s.answers[min(len(s.requests), len(s.answers)-1)]
	s.requests, s.bodies = append(s.requests, r), append(s.bodies, string(body))
	if next.status == 0 {
		return nil, io.ErrUnexpectedEOF
	}
	reader := io.NopCloser(strings.NewReader(next.body))
	return &http.Response{StatusCode: next.status, Header: next.header, Body: reader}, nil
}

func scripted(answers ...answer) (*client.Client, *script) {
	s := &script{answers: answers}
	return client.New("https://router.test/prod/", "secret\n", client.WithHTTPClient(&http.Client{Transport: s})), s
}

func refusal(code protocol.Code, taskID string) answer {
	envelope := protocol.Errorf(code, "no").Envelope()
	envelope.TaskID, envelope.TraceID = taskID, "trace"
	body, _ := json.Marshal(envelope)
	return answer{status: code.HTTPStatus(), body: string(body)}
}

var (
	question = protocol.Envelope{Payload: json.RawMessage(`{"q":"<a&b>","n":12345678901234567890}`)}
	replied  = answer{status: 200, body: `{"msg_type":"response","task_id":"t1","payload":"done"}`}
	accepted = answer{status: 202,
		body: `{"msg_type":"response","task_id":"t1","trace_id":"trace","payload":{"status":"accepted"}}`}
)

func TestSendResendsTheSameMessageAfterATemporaryFailure(t *testing.T) {
	for name, first := range map[string]answer{
		"lost connection":  {},
		"store":            refusal(protocol.CodeStoreUnavailable, ""),
		"store, with task": refusal(protocol.CodeStoreUnavailable, "t1"),
		"internal error":   refusal(protocol.CodeInternal, ""),
		"rate limit":       refusal(protocol.CodeRateLimited, ""),
		"gateway throttle": {status: 429, body: `{"message":"Too Many Requests"}`},
		"gateway timeout":  {status: 504, body: `<html>Gateway Timeout</html>`},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c, s := scripted(first, replied)
				reply, err := c.Send(t.Context(), question)
				require.NoError(t, err)
				assert.JSONEq(t, `"done"`, string(reply.Payload))
				require.Len(t, s.bodies, 2)
				assert.Equal(t, s.bodies[0], s.bodies[1])
				assert.Contains(t, s.bodies[0], `"msg_id":"msg_`)
				assert.Contains(t, s.bodies[0], string(question.Payload), "the payload travels untouched")
			})
		})
	}
}

func TestSendNeverResendsARecordedFailure(t *testing.T) {
	codes := []protocol.Code{
		protocol.CodeAgentUnavailable, protocol.CodeAgentTimeout, protocol.CodeRateLimited, protocol.CodeInternal,
		"OUT_OF_STOCK",
	}
	for _, code := range codes {
		c, s := scripted(refusal(code, "t1"), replied)
		reply, err := c.Send(t.Context(), question)
		assert.Equal(t, code, protocol.CodeOf(err))
		assert.Equal(t, []string{"t1", "trace"}, []string{reply.TaskID, reply.TraceID})
		assert.Len(t, s.requests, 1)
	}
}

func TestRetriesAreBoundedAndHonourRetryAfter(t *testing.T) {
	for _, tc := range []struct {
		retryAfter string
		calls      int
		took, hint time.Duration
	}{{"3", 5, 12 * time.Second, 3 * time.Second}, {"45", 1, 0, 45 * time.Second}} {
		synctest.Test(t, func(t *testing.T) {
			busy := refusal(protocol.CodeBufferOverflow, "")
			busy.header = http.Header{"Retry-After": {tc.retryAfter}}
			c, s := scripted(busy)
			began := time.Now()
			_, err := c.Submit(t.Context(), question)
			failure, ok := errors.AsType[*protocol.Error](err)
			require.True(t, ok)
			assert.Equal(t, tc.hint, failure.RetryAfter)
			assert.Len(t, s.requests, tc.calls)
			assert.Equal(t, tc.took, time.Since(began))
		})
	}
}

func TestWritesThatAreUnsafeToRepeatAreTriedOnce(t *testing.T) {
	c, s := scripted(answer{})
	_, err := c.CreateKey(t.Context(), protocol.Key{Name: "shop"})
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	assert.Len(t, s.requests, 1)
}

func TestSendWaitsOnAnAcceptedTask(t *testing.T) {
	for status, tc := range map[string]struct {
		fields, payload string
		code            protocol.Code
	}{
		"succeeded":      {fields: `,"result":{"msg_type":"response","payload":1}`, payload: "1"},
		"input_required": {fields: `,"result":{"msg_type":"response","payload":"which?"}`, payload: "which?"},
		"failed": {
			fields: `,"error":{"error_code":"TASK_EXPIRED"}`, payload: "TASK_EXPIRED", code: protocol.CodeTaskExpired,
		},
		"cancelled": {payload: "TASK_CANCELLED", code: protocol.CodeTaskCancelled},
	} {
		t.Run(status, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c, s := scripted(accepted, answer{status: 200, body: `{"status":"running"}`}, answer{},
					answer{status: 200,
						body: `{"task_id":"t1","trace_id":"trace","status":"` + status + `"` + tc.fields + `}`})
				reply, err := c.Send(t.Context(), question)
				assert.Equal(t, tc.code, protocol.CodeOf(err))
				assert.Equal(t, tc.code == "", err == nil)
				assert.Contains(t, string(reply.Payload), tc.payload)
				assert.Equal(t, []string{"t1", "trace"}, []string{reply.TaskID, reply.TraceID})
				assert.Equal(t, "/prod/tasks/t1?wait=20", s.requests[3].URL.RequestURI())
			})
		})
	}
}

func TestSendKeepsTheTaskIDWhenTheCallerGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, s := scripted(accepted, answer{status: 200, body: `{"status":"running"}`})
		ctx, cancel := context.WithTimeout(t.Context(), 1100*time.Millisecond)
		defer cancel()
		reply, err := c.Send(ctx, question)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, "t1", reply.TaskID)
		assert.Len(t, s.requests, 6, "a router that answers at once is asked four times a second")
	})
}

func TestSendDoesNotWaitOnAnEvent(t *testing.T) {
	c, s := scripted(accepted)
	_, err := c.Send(t.Context(), protocol.Envelope{MsgType: protocol.TypeEvent, Payload: question.Payload})
	require.NoError(t, err)
	assert.Len(t, s.requests, 1)
}

func TestListsPageThroughEmptyPagesAndStartAfresh(t *testing.T) {
	c, s := scripted(
		answer{status: 200, body: `{"tasks":[{"task_id":"a"}],"next":"1"}`},
		answer{status: 200, body: `{"tasks":[],"next":"2&"}`},
		answer{status: 200, body: `{"tasks":[{"task_id":"b"}]}`},
		refusal(protocol.CodeForbidden, ""),
	)
	tasks := c.Tasks(t.Context(), client.TaskFilter{Agent: "x"})
	var got []string
	for range 2 {
		for task, err := range tasks {
			got = append(got, task.TaskID+string(protocol.CodeOf(err)))
		}
	}
	assert.Equal(t, []string{"a", "b", "FORBIDDEN"}, got)
	assert.Equal(t, "agent=x&cursor=2%26", s.requests[2].URL.RawQuery)
	assert.Equal(t, "agent=x", s.requests[3].URL.RawQuery)
}

func TestRequestsCarryKeyPrefixAndOptions(t *testing.T) {
	c, s := scripted(answer{status: 200, body: `{"version":8}`})
	_, err := c.PutConfig(t.Context(), []byte("rules: []"), client.IfVersion(0), client.DryRun())
	require.NoError(t, err)
	_, err = c.DeleteRule(t.Context(), "a/b?c 订")
	require.NoError(t, err)

	put := s.requests[0]
	assert.Equal(t, "https://router.test/prod/config?dry_run=true", put.URL.String())
	assert.Equal(t, "Bearer secret", put.Header.Get("Authorization"))
	assert.Equal(t, `"0"`, put.Header.Get("If-Match"))
	assert.Equal(t, "application/yaml", put.Header.Get("Content-Type"))
	assert.Equal(t, "/prod/rules/a%2Fb%3Fc%20%E8%AE%A2", s.requests[1].URL.RequestURI())
}

func TestAnAnswerThatNoRouterWroteIsNamed(t *testing.T) {
	for _, tc := range []struct {
		answer
		want string
	}{
		{answer{status: 403, body: `{"message":"Missing Authentication Token"}`}, "check the URL, and its stage"},
		{answer{status: 200, body: "<html>\x1b[2Jwelcome"}, `"<html>\x1b[2Jwelcome", which is not a router's answer`},
		{answer{status: 200, body: `{"ok":true}`}, "not a router's answer"},
	} {
		c, _ := scripted(tc.answer)
		_, err := c.Send(t.Context(), question)
		require.ErrorContains(t, err, tc.want)
		assert.Empty(t, protocol.CodeOf(err))
	}
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/route", r.URL.Path)
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	}))
	defer server.Close()
	_, err := client.New(server.URL, "", client.WithHTTPClient(server.Client())).Send(t.Context(), question)
	require.ErrorContains(t, err, "redirects are not followed")
}

func TestAnUnusableURLIsNamed(t *testing.T) {
	for _, url := range []string{"", "router.test:8000", "ftp://router.test", "http://router.test/?x=1"} {
		s := &script{answers: []answer{replied}}
		err := client.New(url, "", client.WithHTTPClient(&http.Client{Transport: s})).Health(t.Context())
		require.ErrorContains(t, err, "must look like http://")
	}
}
