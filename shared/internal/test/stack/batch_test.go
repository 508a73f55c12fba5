//go:build aws

package stack

import (
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestSamplesCancelAndRetryTheTasksThatWaitForAnAgent(t *testing.T) {
	t.Parallel()
	s := deploy(t, nil)
	s.must(adminKey, "POST /register", `{"id":"orders","format":"websocket","capabilities":["order_status"]}`)
	since := url.QueryEscape(time.Now().Add(-time.Minute).Format(time.RFC3339))
	count := func(query string) int64 {
		return s.must(adminKey, "GET /tasks?agent=orders&since="+since+"&"+query, "").Get("tasks.#").Int()
	}
	for range 3 {
		s.must(adminKey, "POST /tasks", `{"receiver":"role:order_status","payload":1}`)
	}
	assert.EqualValues(t, 3, count("open=true"))

	assert.JSONEq(t, `{"matched":3,"started":3}`, replyOf(s.sample("route-cancel-many")).Raw)
	assert.EqualValues(t, 3, count("error_code=TASK_CANCELLED"))
	assert.JSONEq(t, `{"matched":3,"started":3}`, replyOf(s.sample("route-retry-many")).Raw)
	assert.JSONEq(t, `{"matched":0,"started":0}`, replyOf(s.sample("route-retry-many")).Raw)
	assert.EqualValues(t, 3, count("open=true"))
}
