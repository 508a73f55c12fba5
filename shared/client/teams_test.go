package client_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func (s *script) client(opts ...client.Option) *client.Client {
	return client.New("https://router.test", "", append(opts, client.WithHTTPClient(&http.Client{Transport: s}))...)
}

func TestASpentBudgetIsNeverTriedAgain(t *testing.T) {
	spent := refusal(protocol.CodeBudgetExceeded, "")
	spent.header = http.Header{"Retry-After": {"1"}}
	c, s := scripted(spent)

	_, err := c.Send(t.Context(), question)
	failure, ok := errors.AsType[*protocol.Error](err)
	require.True(t, ok)
	assert.Equal(t, time.Second, failure.RetryAfter)
	for _, err := range c.Stream(t.Context(), question) {
		assert.Equal(t, protocol.CodeBudgetExceeded, protocol.CodeOf(err))
	}
	assert.Len(t, s.requests, 2)
}

func TestOnlyTheDerivedClientSendsTheUsersToken(t *testing.T) {
	c, s := scripted(replied)
	for _, sender := range []*client.Client{c.ForUser("jwt\n"), c} {
		_, err := sender.Send(t.Context(), question)
		require.NoError(t, err)
	}
	assert.Equal(t, "jwt", s.requests[0].Header.Get("X-User-Token"))
	assert.Equal(t, "Bearer secret", s.requests[0].Header.Get("Authorization"))
	assert.NotContains(t, s.requests[1].Header, "X-User-Token")
}

func TestEachTryAsksTheTokenSource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, issued := &script{answers: []answer{{}, replied}}, 0
		c := s.client(client.WithTokenSource(func(context.Context) (string, error) {
			issued++
			return fmt.Sprint("jwt", issued), nil
		}))
		_, err := c.Send(t.Context(), question)
		require.NoError(t, err)
		assert.Equal(t, "Bearer jwt2", s.requests[1].Header.Get("Authorization"))
	})
}

func TestAFailingTokenSourceEndsEveryCallThatNeedsIt(t *testing.T) {
	expired := errors.New("sign in again")
	s, asked := &script{answers: []answer{{status: 200, body: `{"token":"new"}`}}}, 0
	c := s.client(client.WithTokenSource(func(context.Context) (string, error) {
		asked++
		return "", expired
	}))
	_, err := c.Send(t.Context(), question)
	require.ErrorIs(t, err, expired)
	for _, err := range c.Stream(t.Context(), question) {
		require.ErrorIs(t, err, expired)
	}
	session, err := c.SignIn(t.Context(), protocol.TokenRequest{Issuer: "corp", RefreshToken: "r"})
	require.NoError(t, err)
	assert.Equal(t, "new", session.Token)
	assert.Equal(t, 2, asked)
	assert.Len(t, s.requests, 1)
}

func TestSendTellsOfEachApprovalOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		waitsFor := func(number int, state protocol.ApprovalState) answer {
			const task = `{"status":"pending","approval":{"number":%d,"state":%q}}`
			return answer{status: 200, body: fmt.Sprintf(task, number, state)}
		}
		const receipt = `{"msg_type":"response","task_id":"t1","payload":{"approval":{"number":1,"state":"pending"}}}`
		s := &script{answers: []answer{
			{status: 202, body: receipt},
			waitsFor(1, protocol.ApprovalPending),
			waitsFor(2, protocol.ApprovalApproved),
			waitsFor(3, protocol.ApprovalPending),
			{status: 200, body: `{"status":"succeeded"}`},
		}}
		var told []string
		c := s.client(client.WithOnHeld(func(taskID string, approval protocol.Approval) {
			told = append(told, fmt.Sprintf("%s #%d at call %d", taskID, approval.Number, len(s.requests)))
		}))
		_, err := c.Send(t.Context(), question)
		require.NoError(t, err)
		assert.Equal(t, []string{"t1 #1 at call 1", "t1 #3 at call 4"}, told)
	})
}

func TestQueriesHoldOnlyWhatWasGiven(t *testing.T) {
	c, s := scripted(answer{status: 200, body: `{}`})
	noon := time.Date(2026, 3, 1, 12, 0, 0, 0, time.FixedZone("", 3600))
	_, err := c.UsageReport(t.Context(), client.UsageQuery{By: protocol.ByUser, Since: noon})
	require.NoError(t, err)
	_, err = c.Conversation(t.Context(), "chat", "", "ann&bo")
	require.NoError(t, err)
	assert.Equal(t, "by=user&since=2026-03-01T11%3A00%3A00Z", s.requests[0].URL.RawQuery)
	assert.Equal(t, "user=ann%26bo", s.requests[1].URL.RawQuery)
}
