package dynamostore

import (
	"context"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/agent-reach/agent-reach/shared/internal/store"
)

// ReadAhead is for a caller that is about to Get some records, up to 100. It returns a context in which the first of
// those Gets reads them all in one call, and the others take their record from its answer.
//
// Each mention of a key serves one Get, so a writer that has lost a race reads the record anew. A Get also makes its
// own call if the common one has failed, or has left its record out.
//
// The records are no snapshot: each is read at its own moment, whatever the order of the Gets.
func (s *Store) ReadAhead(ctx context.Context, keys ...store.Key) context.Context {
	b := &batch{mentions: map[store.Key]int{}}
	var distinct []store.Key
	for _, key := range keys {
		b.mentions[key]++
		if b.mentions[key] == 1 && key.Check() == nil {
			distinct = append(distinct, key)
		}
	}
	b.read = sync.OnceValue(func() map[store.Key]item { return s.getItems(ctx, distinct) })
	return context.WithValue(ctx, batchKey{s}, b)
}

type batchKey struct{ store *Store }

type batch struct {
	read func() map[store.Key]item

	mu       sync.Mutex
	mentions map[store.Key]int
}

// takeReadAhead gives the item that ctx has read ahead, if any. The item of an absent record is empty.
func (s *Store) takeReadAhead(ctx context.Context, key store.Key) (_ item, found bool) {
	b, ok := ctx.Value(batchKey{s}).(*batch)
	if !ok || !b.useMention(key) {
		return nil, false
	}
	it, found := b.read()[key]
	return it, found
}

func (b *batch) useMention(key store.Key) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.mentions[key]--
	return b.mentions[key] >= 0
}

// getItems has an entry for each key that DynamoDB has answered for.
func (s *Store) getItems(ctx context.Context, keys []store.Key) map[store.Key]item {
	items := make(map[store.Key]item, len(keys))
	request := types.KeysAndAttributes{ConsistentRead: aws.Bool(true)}
	for _, key := range keys {
		items[key] = nil
		request.Keys = append(request.Keys, keyItem(prefixRecords, key))
	}
	output, err := s.client.BatchGetItem(ctx, &dynamodb.BatchGetItemInput{
		RequestItems: map[string]types.KeysAndAttributes{*s.table: request},
	})
	if err != nil {
		return nil
	}
	for _, it := range output.Responses[*s.table] {
		items[item(it).key()] = it
	}
	for _, skipped := range output.UnprocessedKeys[*s.table].Keys {
		delete(items, item(skipped).key())
	}
	return items
}
