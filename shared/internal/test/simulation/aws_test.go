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
	assert.Zero(t, raceOnTasks(t, dynamostore.New(stack.Config, stack.Table, stack.Bucket, time.Now), 40))
}
