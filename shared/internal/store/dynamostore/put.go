package dynamostore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/store/internal/contract"
)

// tokenLength gives a write's token 80 random bits.
const tokenLength = 16

// Put implements store.Store. It makes one call to DynamoDB, and calls S3 only for large data.
func (s *Store) Put(ctx context.Context, record store.Record) error {
	if err := contract.CheckRecord(record); err != nil {
		return err
	}
	it := recordItem(record, rand.Text()[:tokenLength])
	if len(record.Data) > maxInlineBytes {
		blob := blobKey(record.Expires, s.now())
		if err := s.blobs.put(ctx, blob, record.Data); err != nil {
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
