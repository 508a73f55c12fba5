//go:build aws

package dynamostore

import (
	"bytes"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/test/awstest"
)

// restoreNow has DynamoDB restore the stack's table as it is. moto knows no other moment.
func restoreNow(t *testing.T, stack *awstest.Stack) (Restoration, *Store) {
	restored := New(stack.Config, stack.Table+"-restored", stack.Bucket, time.Now)
	_, err := restored.client.RestoreTableToPointInTime(t.Context(), &dynamodb.RestoreTableToPointInTimeInput{
		SourceTableName: &stack.Table, TargetTableName: restored.table, RestoreDateTime: aws.Time(time.Now()),
	})
	require.NoError(t, err)
	return Restoration{AWS: stack.Config, Table: *restored.table, Bucket: stack.Bucket, Now: time.Now}, restored
}

func largeRecord(name string, expires time.Time) store.Record {
	data := append([]byte(name), largeData...)
	return store.Record{Key: store.Key{Partition: name, Sort: "订 1"}, Data: data, Expires: expires}
}

func assertOpens(t *testing.T, s *Store, want store.Record) {
	t.Helper()
	got, err := s.Get(t.Context(), want.Key)
	require.NoError(t, err, want.Key)
	assert.True(t, bytes.Equal(want.Data, got.Data), "%v has another body", want.Key)
}

func recovers(t *testing.T, s *Store) bool {
	input := &dynamodb.DescribeContinuousBackupsInput{TableName: s.table}
	backups, err := s.client.DescribeContinuousBackups(t.Context(), input)
	require.NoError(t, err)
	status := backups.ContinuousBackupsDescription.PointInTimeRecoveryDescription.PointInTimeRecoveryStatus
	return status == types.PointInTimeRecoveryStatusEnabled
}

func TestARestoredTableOpensEveryRecordAndSharesNoBlob(t *testing.T) {
	ctx, stack := t.Context(), awstest.NewStack(t)
	live := storeOn(stack, "")
	replaced, deleted := largeRecord("replaced", time.Time{}), largeRecord("deleted", time.Now().Add(7*day))
	deletedLater, untouched := largeRecord("deleted later", time.Time{}), largeRecord("untouched", time.Time{})
	expired := largeRecord("expired", time.Now().Add(-time.Hour))
	for _, record := range []store.Record{replaced, deleted, deletedLater, untouched, expired} {
		require.NoError(t, live.Put(ctx, record))
	}
	restoration, restored := restoreNow(t, stack)
	require.NoError(t, live.Put(ctx, store.Record{Key: replaced.Key, Version: 1, Data: largeData}))
	require.NoError(t, live.Delete(ctx, deleted.Key))
	_, err := restored.Get(ctx, deleted.Key)
	require.ErrorContains(t, err, "NoSuchKey", "DynamoDB's restore alone is not whole")

	for _, want := range []int{4, 0} {
		done, err := restoration.Run(ctx)
		require.NoError(t, err)
		assert.Equal(t, Restored{Copied: want}, done)
	}
	require.NoError(t, live.Delete(ctx, deletedLater.Key))
	for _, s := range []*Store{live, restored} {
		removed, err := oneRound(t, s, time.Now().Add(2*orphanAge))
		require.NoError(t, err)
		assert.Zero(t, removed, "neither sweep takes the other table's blobs for orphans")
	}
	for _, record := range []store.Record{replaced, deleted, deletedLater, untouched} {
		assertOpens(t, restored, record)
	}
	require.NoError(t, restored.Delete(ctx, untouched.Key))
	assertOpens(t, live, untouched)

	it, err := restored.getItem(ctx, deleted.Key)
	require.NoError(t, err)
	assert.Contains(t, it.text(attrBlob), "blobs/10d/", "the copy outlasts its record, and is then removed")
	ttl, err := restored.client.DescribeTimeToLive(ctx, &dynamodb.DescribeTimeToLiveInput{TableName: restored.table})
	require.NoError(t, err)
	assert.Equal(t, attrExpiry, aws.ToString(ttl.TimeToLiveDescription.AttributeName))
	assert.True(t, recovers(t, restored))
}

func TestARestorationNamesWhatWasDeletedBeforeTheBucketKeptVersions(t *testing.T) {
	ctx, stack := t.Context(), awstest.NewStack(t)
	otherBucket := stack.Bucket
	stack.Bucket += "-released"
	live := storeOn(stack, "")
	_, err := live.blobs.client().CreateBucket(ctx, &s3.CreateBucketInput{Bucket: &stack.Bucket})
	require.NoError(t, err)
	lost, saved := largeRecord("lost", time.Time{}), largeRecord("saved", time.Time{})
	require.NoError(t, live.Put(ctx, lost))
	require.NoError(t, live.Put(ctx, saved))
	restoration, restored := restoreNow(t, stack)
	require.NoError(t, live.Delete(ctx, lost.Key))
	_, err = live.blobs.client().PutBucketVersioning(ctx, &s3.PutBucketVersioningInput{
		Bucket: &stack.Bucket, VersioningConfiguration: &s3types.VersioningConfiguration{Status: "Enabled"},
	})
	require.NoError(t, err)
	require.NoError(t, live.Delete(ctx, saved.Key))

	done, err := restoration.Run(ctx)
	require.ErrorIs(t, err, ErrMissingBlobs)
	assert.Equal(t, []store.Key{lost.Key}, done.Missing)
	assert.False(t, recovers(t, restored), "scripts/deploy would take the table for ready")

	restoration.DropMissing = true
	_, err = restoration.Run(ctx)
	require.NoError(t, err)
	_, err = restored.Get(ctx, lost.Key)
	assert.ErrorIs(t, err, store.ErrNotFound)
	assertOpens(t, restored, saved)

	// By now a stack may run on the table. In another stack's bucket, every body seems to be gone.
	restoration.Bucket = otherBucket
	_, err = restoration.Run(ctx)
	assert.ErrorContains(t, err, "may be in use")
	assertOpens(t, restored, saved)
}

func TestARestorationRefusesATableThatIsNoRouters(t *testing.T) {
	stack := awstest.NewStack(t)
	restoration := Restoration{AWS: stack.Config, Table: stack.Table + "-other", Bucket: stack.Bucket, Now: time.Now}
	_, err := restoration.Run(t.Context())
	assert.ErrorContains(t, err, "has no table "+restoration.Table+" in us-east-1")

	_, err = storeOn(stack, "").client.CreateTable(t.Context(), &dynamodb.CreateTableInput{
		TableName: &restoration.Table, BillingMode: types.BillingModePayPerRequest,
		AttributeDefinitions: []types.AttributeDefinition{{AttributeName: aws.String("id"), AttributeType: "S"}},
		KeySchema:            []types.KeySchemaElement{{AttributeName: aws.String("id"), KeyType: "HASH"}},
	})
	require.NoError(t, err)
	_, err = restoration.Run(t.Context())
	assert.ErrorContains(t, err, `lacks the index "due"`)
}
