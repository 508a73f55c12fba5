//go:build aws

package simulation

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/agent-reach/agent-reach/shared/internal/store/dynamostore"
	"github.com/agent-reach/agent-reach/shared/internal/test/awstest"
)

func TestTaskHistoriesAreLinearizableOnDynamoDB(t *testing.T) {
	stack := awstest.NewStack(t)
	s := dynamostore.New(stack.Config, stack.Table, stack.Bucket, time.Now)
	forEachSeed(t, func(t *testing.T, seed uint64) {
		assert.Zero(t, raceOnTasks(t, s, seed, 40/len(seeds())))
	})
}
