package serve_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/agent-reach/agent-reach/shared/app/serve"
)

func TestLogLinesWaitOnlyInABurstAndNotForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		batched := serve.NewBatchedWriter(&out)
		log := serve.NewLogger(batched, false)
		lines := func() int { return strings.Count(out.String(), "\n") }
		burst := func() {
			for range 100 {
				log.Info("message")
			}
		}
		burst()
		assert.Equal(t, 50, lines())
		log.Error("stopping")
		assert.Equal(t, 101, lines())
		burst()
		time.Sleep(time.Second)
		synctest.Wait()
		assert.Equal(t, 201, lines())
	})
}
