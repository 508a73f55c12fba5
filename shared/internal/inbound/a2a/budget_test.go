package a2a_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/inbound/a2a"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/httpapi"
	"github.com/agent-reach/agent-reach/shared/internal/service"
	"github.com/agent-reach/agent-reach/shared/internal/test/servicetest"
)

func TestBlockingSendEndsWithTheSyncBudgetOnAHostThatBuffers(t *testing.T) {
	const config = `agents: [{id: worker, endpoint: "http://worker.test", timeout: 600}]`
	servicetest.Run(t, config, func(t *testing.T, r *servicetest.Router) {
		r.Options.BufferedStreams, r.Options.SyncBudget = true, 27*time.Second
		api := httpapi.New(httpapi.Options{Services: service.New(r.Options)})
		a2a.Mount(api)
		body := strings.NewReader(message(`"parts":[{"text":"hello"}]`))
		got, began := httptest.NewRecorder(), time.Now()

		// The call is left to a queue that nobody works off. The clock is virtual.
		api.ServeHTTP(got, httptest.NewRequest(http.MethodPost, "http://localhost/a2a/worker/message:send", body))

		assert.Equal(
			t,
			"TASK_STATE_SUBMITTED",
			gjson.Get(got.Body.String(), "task.status.state").Str,
			got.Body.String(),
		)
		assert.Equal(t, r.Options.SyncBudget, time.Since(began))
	})
}
