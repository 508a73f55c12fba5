//go:build browser

package console_test

import (
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/store/dynamostore"
	"github.com/agent-reach/agent-reach/shared/internal/test/awstest"
	"github.com/agent-reach/agent-reach/shared/internal/test/stacktest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// buildFunctions gives a folder with the Lambda functions. scripts/test-console names it, and removes it afterwards.
var buildFunctions = sync.OnceValues(func() (string, error) {
	folder := os.Getenv("REACH_TEST_FUNCTIONS")
	return folder, stacktest.Build(folder, "./functions/...")
})

// newLambdaSite is newSite for the Lambda functions behind /prod, with their table and queues in moto.
func newLambdaSite(t *testing.T, seed func(*testing.T, store.Store)) *site {
	t.Parallel()
	stack := awstest.NewStack(t)
	binaries, err := buildFunctions()
	require.NoError(t, err)
	if seed != nil {
		seed(t, dynamostore.New(stack.Config, stack.Table, stack.Bucket, time.Now))
	}
	deployment := stacktest.Deploy(t, stack, binaries)
	url, key := deployment.URL, awstest.AdminKey
	return &site{t: t, Client: client.New(url, key), lambda: deployment, url: url, key: key}
}

// keepSweeping is for a test that needs the sweep. `reach serve` runs it anyway.
func (s *site) keepSweeping() {
	if s.lambda != nil {
		s.lambda.SweepEvery(time.Second)
	}
}

func TestDeadLettersFromRealQueuesAreFoundAndRedrivenOnce(t *testing.T) {
	s := newLambdaSite(t, nil)
	var delivered atomic.Int32
	s.agent("billing", func(protocol.Envelope) protocol.Envelope {
		delivered.Add(1)
		return payload(`{"answer":"billed"}`)
	})
	// The queue gives up on the first message, and the sweep collects it. The function itself refuses the second.
	s.lambda.CrashOn(queue.Requests, `{"sender":"shop","receiver":"billing","payload":{"order":7}}`)
	s.lambda.Produce(queue.Events, `{"payload": oops`)
	s.keepSweeping()

	b := s.visit(s.key)
	b.hurry()
	b.see(".health", "2 dead letters")
	b.click(".health")
	b.see("article", "events", "JSON")
	b.see("article", "requests", "received 5 times", "Going to billing")

	n := s.throughNetwork(b)
	b.open("dead-letters")
	redrive := rowOf(s.letterFrom("requests")) + " button"
	b.clickAt(b.click(redrive, "Redrive"), 2)
	b.see("article", "Redriven")
	b.open("tasks")
	b.hurry()
	b.see("tr", "shop → billing", "succeeded")
	assert.Equal(t, 1, n.count(`POST .*/redrive`))
	assert.EqualValues(t, 1, delivered.Load())
}

// letterFrom gives the id of the dead letter from a source.
func (s *site) letterFrom(source string) string {
	for letter, err := range s.DeadLetters(s.t.Context()) {
		require.NoError(s.t, err)
		if letter.Source == source {
			return letter.ID
		}
	}
	s.t.Fatalf("no dead letter is from %s", source)
	return ""
}
