package dynamostore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/agent-reach/agent-reach/shared/internal/store"
)

// restorePoll is how often a table that is still being restored is looked at. A restore takes minutes or hours.
const restorePoll = 15 * time.Second

// patiently makes a call try for a minute or more, where one that serves a request gives up within a second. DynamoDB
// throttles the scan of a large table, and for some seconds refuses to turn on the recovery of a new one.
func patiently(o *dynamodb.Options) {
	const attempts = 200
	retryer := retry.AddWithMaxAttempts(o.Retryer, attempts)
	o.Retryer = retry.AddWithErrorCodes(retryer, "ContinuousBackupsUnavailableException")
}

// Restoration completes a table that DynamoDB has restored from the table of a stack. Such a table has no TTL and no
// point-in-time recovery, and its items point to blobs that the first table still uses or has deleted since.
type Restoration struct {
	AWS           aws.Config
	Table, Bucket string
	// DropMissing deletes the records whose blobs are gone for good. Otherwise they fail the restoration.
	DropMissing bool
	// Waiting is called once if DynamoDB has not finished the table yet.
	Waiting func()
	Now     func() time.Time
}

// Restored is what a Restoration found.
type Restored struct {
	// Copied counts the blobs that were copied for the table.
	Copied int
	// Missing names the records whose blobs are gone for good.
	Missing []store.Key
}

// ErrMissingBlobs says that a restored table has records that would not open.
var ErrMissingBlobs = errors.New("the bucket holds no version of some records' bodies")

// Run makes the table ready for a stack. It changes no other table and none of their blobs, and is safe to repeat.
func (r Restoration) Run(ctx context.Context) (Restored, error) {
	s := New(r.AWS, r.Table, r.Bucket, r.Now)
	table, err := s.awaitTable(ctx, r.Waiting)
	if err != nil {
		return Restored{}, err
	}
	if err := checkIndexes(table); err != nil {
		return Restored{}, err
	}
	restored, err := s.copyBlobs(ctx)
	if err != nil {
		return restored, err
	}
	if len(restored.Missing) > 0 && !r.DropMissing {
		return restored, ErrMissingBlobs
	}
	if err := s.drop(ctx, restored.Missing); err != nil {
		return restored, err
	}
	if err := s.enableTTL(ctx); err != nil {
		return restored, fmt.Errorf("turn on TTL: %w", err)
	}
	// This comes last, so that the table is whole at each moment of its own history.
	// It also tells scripts/deploy that the table is ready.
	if err := s.enableRecovery(ctx); err != nil {
		return restored, fmt.Errorf("turn on point-in-time recovery: %w", err)
	}
	return restored, nil
}

// awaitTable describes the table once DynamoDB has made it.
func (s *Store) awaitTable(ctx context.Context, waiting func()) (*types.TableDescription, error) {
	for first := true; ; first = false {
		described, err := s.client.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: s.table})
		if _, absent := errors.AsType[*types.ResourceNotFoundException](err); absent {
			return nil, fmt.Errorf("this account has no table %s in %s", *s.table, s.client.Options().Region)
		}
		if err != nil {
			return nil, err
		}
		if described.Table.TableStatus != types.TableStatusCreating {
			return described.Table, nil
		}
		if first {
			waiting()
		}
		select {
		case <-time.After(restorePoll):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// checkIndexes refuses some other program's table, and one that was restored without its indexes.
func checkIndexes(table *types.TableDescription) error {
	for _, index := range store.Indexes {
		isIndex := func(found types.GlobalSecondaryIndexDescription) bool { return *found.IndexName == string(index) }
		if !slices.ContainsFunc(table.GlobalSecondaryIndexes, isIndex) {
			const format = "the table %s lacks the index %q: restore a router's table, with all its indexes"
			return fmt.Errorf(format, *table.TableName, index)
		}
	}
	return nil
}

// drop deletes records, but never from a table that a stack may run on, which is any with point-in-time recovery.
// Given the wrong bucket, it would otherwise delete every large record of a running router.
func (s *Store) drop(ctx context.Context, keys []store.Key) error {
	if len(keys) == 0 {
		return nil
	}
	input := &dynamodb.DescribeContinuousBackupsInput{TableName: s.table}
	described, err := s.client.DescribeContinuousBackups(ctx, input)
	if err != nil {
		return err
	}
	recovery := described.ContinuousBackupsDescription.PointInTimeRecoveryDescription
	if recovery != nil && recovery.PointInTimeRecoveryStatus == types.PointInTimeRecoveryStatusEnabled {
		const format = "the table %s has point-in-time recovery, so it may be in use and nothing is dropped from it: " +
			"check the names of the table and the bucket"
		return fmt.Errorf(format, *s.table)
	}
	for _, key := range keys {
		if err := s.Delete(ctx, key); err != nil {
			return fmt.Errorf("drop %v: %w", key, err)
		}
	}
	return nil
}

// enableTTL looks first, because DynamoDB refuses to turn TTL on twice.
func (s *Store) enableTTL(ctx context.Context) error {
	described, err := s.client.DescribeTimeToLive(ctx, &dynamodb.DescribeTimeToLiveInput{TableName: s.table})
	if err != nil {
		return err
	}
	status := described.TimeToLiveDescription.TimeToLiveStatus
	if status == types.TimeToLiveStatusEnabled || status == types.TimeToLiveStatusEnabling {
		return nil
	}
	ttl := &types.TimeToLiveSpecification{AttributeName: aws.String(attrExpiry), Enabled: aws.Bool(true)}
	_, err = s.client.UpdateTimeToLive(ctx, &dynamodb.UpdateTimeToLiveInput{
		TableName: s.table, TimeToLiveSpecification: ttl,
	})
	return err
}

func (s *Store) enableRecovery(ctx context.Context) error {
	recovery := &types.PointInTimeRecoverySpecification{PointInTimeRecoveryEnabled: aws.Bool(true)}
	_, err := s.client.UpdateContinuousBackups(ctx, &dynamodb.UpdateContinuousBackupsInput{
		TableName: s.table, PointInTimeRecoverySpecification: recovery,
	}, patiently)
	return err
}
