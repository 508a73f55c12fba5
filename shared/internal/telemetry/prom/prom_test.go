package prom_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/agent-reach/agent-reach/shared/internal/telemetry/prom"
)

func TestCountersAreServedWhileTheStoreCannotBeRead(t *testing.T) {
	metrics := prom.New(func(context.Context) (prom.State, error) { return prom.State{}, errors.New("no disk") })
	metrics.Faulted()
	scraped := httptest.NewRecorder()
	metrics.ServeHTTP(scraped, httptest.NewRequest(http.MethodGet, "/metrics", nil))

	assert.Equal(t, http.StatusOK, scraped.Code)
	assert.Contains(t, scraped.Body.String(), "\nreach_errors_total 1\n")
	assert.Contains(t, scraped.Body.String(), "\nreach_store_up 0\n")
	assert.NotContains(t, scraped.Body.String(), "reach_dead_letters", "a zero would say that all is well")
}
