// Package dynamostore is the store on one DynamoDB table, with large values in S3.
package dynamostore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/agent-reach/agent-reach/shared/internal/store"
)

// attemptTimeout gives up on a connection that went dead while Lambda was frozen.
const attemptTimeout = 5 * time.Second

// These conditions test an item's expiry. DynamoDB's TTL can take days to remove an expired item.
const (
	isLive    = "(attribute_not_exists(" + attrExpiry + ") OR " + attrExpiry + " > :now)"
	isExpired = attrExpiry + " <= :now"
)

// Store implements store.Store. An expired record stays in its listings until TTL removes it.
type Store struct {
	client *dynamodb.Client
	table  *string
	blobs  blobs
	now    func() time.Time
}

// New returns the store in a table and a bucket as template.yaml defines them.
func New(cfg aws.Config, table, bucket string, now func() time.Time) *Store {
	client := dynamodb.NewFromConfig(cfg, func(o *dynamodb.Options) {
		o.Retryer = newRetryer()
		if buildable, ok := o.HTTPClient.(*awshttp.BuildableClient); ok {
			o.HTTPClient = buildable.WithTimeout(attemptTimeout).WithTransportOptions(func(t *http.Transport) {
				t.MaxIdleConnsPerHost = 4 * wideShards
			})
		}
	})
	return &Store{client: client, table: &table, blobs: newBlobs(cfg, bucket), now: now}
}

// newRetryer retries quickly, since a caller is waiting. It turns off the SDK's retry quota, which a burst of
// failures would use up.
func newRetryer() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts = 5
		o.RateLimiter = ratelimit.None
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) {
			return mathrand.N(25 * time.Millisecond << min(attempt, 5)), nil
		})
	})
}

// Get implements store.Store.
func (s *Store) Get(ctx context.Context, key store.Key) (store.Record, error) {
	if key.Check() != nil {
		return store.Record{}, store.ErrNotFound
	}
	if it, found := s.takeReadAhead(ctx, key); found {
		return s.loadRecord(ctx, it)
	}
	it, err := s.getItem(ctx, key)
	if err != nil {
		return store.Record{}, err
	}
	return s.loadRecord(ctx, it)
}

func (s *Store) getItem(ctx context.Context, key store.Key) (item, error) {
	output, err := s.client.GetItem(ctx, &dynamodb.GetItemInput{
		TableName: s.table, Key: keyItem(prefixRecords, key), ConsistentRead: aws.Bool(true),
	})
	if err != nil {
		return nil, err
	}
	return output.Item, nil
}

// loadRecord turns an item into a record, and fetches its blob if it has one. If a writer has replaced the record and
// removed that blob in the meantime, it reads the newer version instead.
func (s *Store) loadRecord(ctx context.Context, it item) (store.Record, error) {
	for len(it) > 0 && !it.expiry().Passed(s.now()) {
		record := store.Record{
			Key: it.key(), Version: it.number(attrVersion), Data: it.bytes(attrData), Expires: it.expiry().Time(),
		}
		blob := it.text(attrBlob)
		if blob == "" {
			return record, nil
		}
		data, blobErr := s.blobs.get(ctx, blob)
		if blobErr == nil {
			record.Data = data
			return record, nil
		}
		newer, err := s.getItem(ctx, record.Key)
		if err != nil {
			return store.Record{}, err
		}
		if newer.text(attrBlob) == blob {
			return store.Record{}, blobErr
		}
		it = newer
	}
	return store.Record{}, store.ErrNotFound
}

// tokenLength gives a write's token 80 random bits.
const tokenLength = 16

// Put implements store.Store. It makes one call to DynamoDB, and calls S3 only for large data.
func (s *Store) Put(ctx context.Context, record store.Record) error {
	if err := record.Check(); err != nil {
		return err
	}
	it := recordItem(record, rand.Text()[:tokenLength])
	if len(record.Data) > maxInlineBytes {
		blob := blobKey(record.Expires, s.now())
		if err := s.blobs.put(ctx, blob, record.Data, s.ownerOf(record.Key)); err != nil {
			return err
		}
		it[attrBlob] = text(blob)
	} else if len(record.Data) > 0 {
		it[attrData] = &types.AttributeValueMemberB{Value: record.Data}
	}

	var attempts attemptWatcher
	output, err := s.client.PutItem(ctx, s.conditionalPut(it, record.Version), attempts.install)
	if err == nil {
		// The replaced blob can be this write's own: a retry overwrites its first attempt if that has already expired.
		replaced := item(output.Attributes).text(attrBlob)
		if replaced != it.text(attrBlob) {
			s.blobs.discard(ctx, replaced)
		}
		return nil
	}
	refusal, refused := errors.AsType[*types.ConditionalCheckFailedException](err)
	if !refused {
		return err
	}
	found := item(refusal.Item)
	if found.text(attrToken) == it.text(attrToken) {
		return nil // An earlier attempt succeeded, and only its reply was lost.
	}
	// If another writer made the version that we wanted, our write did not happen. Any other version may be built on
	// our write, and reporting a conflict would make the caller apply its change twice.
	if attempts.mayHaveWritten && found.number(attrVersion) != record.Version+1 {
		return fmt.Errorf("the reply to a write of %v was lost, and the record has changed since", record.Key)
	}
	s.blobs.discard(ctx, it.text(attrBlob))
	current, err := s.loadRecord(ctx, found)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	current.Key = record.Key
	return &store.Conflict{Current: current}
}

func (s *Store) conditionalPut(it item, version int64) *dynamodb.PutItemInput {
	condition := "attribute_not_exists(" + attrPartition + ") OR " + isExpired
	values := item{":now": number(s.now().Unix())}
	if version != 0 {
		condition = attrVersion + " = :version AND " + isLive
		values[":version"] = number(version)
	}
	return &dynamodb.PutItemInput{
		TableName:                           s.table,
		Item:                                it,
		ConditionExpression:                 aws.String(condition),
		ExpressionAttributeValues:           values,
		ReturnValues:                        types.ReturnValueAllOld,
		ReturnValuesOnConditionCheckFailure: types.ReturnValuesOnConditionCheckFailureAllOld,
	}
}

// attemptWatcher is an HTTP client that observes each attempt that the SDK makes for one call.
type attemptWatcher struct {
	next dynamodb.HTTPClient
	// mayHaveWritten is set once an attempt has ended without a clear refusal from DynamoDB.
	mayHaveWritten bool
}

func (w *attemptWatcher) install(o *dynamodb.Options) {
	w.next = o.HTTPClient
	o.HTTPClient = w
}

func (w *attemptWatcher) Do(request *http.Request) (*http.Response, error) {
	response, err := w.next.Do(request)
	if err != nil || response.StatusCode != http.StatusBadRequest {
		w.mayHaveWritten = true
	}
	return response, err
}

// Delete implements store.Store.
func (s *Store) Delete(ctx context.Context, key store.Key) error {
	if key.Check() != nil {
		return nil
	}
	output, err := s.client.DeleteItem(ctx, &dynamodb.DeleteItemInput{
		TableName: s.table, Key: keyItem(prefixRecords, key), ReturnValues: types.ReturnValueAllOld,
	})
	if err != nil {
		return err
	}
	s.blobs.discard(ctx, item(output.Attributes).text(attrBlob))
	return nil
}
