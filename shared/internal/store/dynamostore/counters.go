package dynamostore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/agent-reach/agent-reach/shared/internal/store"
)

// countersPerUpdate keeps an update, at ten bytes a counter, under the 4 KB limit on expressions.
const countersPerUpdate = 250

// Add implements store.Store. A set of counters is one item, so it holds at most 400 KB of names and values.
func (s *Store) Add(ctx context.Context, key store.Key, deltas store.Counts, expires time.Time) (store.Counts, error) {
	if err := key.Check(); err != nil || len(deltas) == 0 {
		return nil, err
	}
	totals := make(store.Counts, len(deltas))
	for names := range slices.Chunk(slices.Sorted(maps.Keys(deltas)), countersPerUpdate) {
		updated, err := s.updateLive(ctx, s.addInput(key, names, deltas, store.ExpiryAt(expires)))
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			totals[name] = updated.number(prefixCounter + name)
		}
	}
	return totals, nil
}

func (s *Store) addInput(
	key store.Key, names []string, deltas store.Counts, expiry store.Expiry,
) *dynamodb.UpdateItemInput {
	aliases := map[string]string{}
	values := item{":now": number(s.now().Unix())}
	terms := make([]string, len(names))
	for i, name := range names {
		alias, value := fmt.Sprintf("#%d", i), fmt.Sprintf(":%d", i)
		aliases[alias] = prefixCounter + name
		values[value] = number(deltas[name])
		terms[i] = alias + " " + value
	}
	update := "REMOVE " + attrExpiry
	if expiry != 0 {
		update = "SET " + attrExpiry + " = :expiry"
		values[":expiry"] = number(int64(expiry))
	}
	return &dynamodb.UpdateItemInput{
		TableName:                 s.table,
		Key:                       keyItem(prefixCounters, key),
		UpdateExpression:          aws.String(update + " ADD " + strings.Join(terms, ",")),
		ConditionExpression:       aws.String(isLive),
		ExpressionAttributeNames:  aliases,
		ExpressionAttributeValues: values,
		ReturnValues:              types.ReturnValueAllNew,
	}
}

// updateLive applies an update. If the item has expired, it deletes the item first, so that counting starts at zero.
func (s *Store) updateLive(ctx context.Context, input *dynamodb.UpdateItemInput) (item, error) {
	for {
		output, err := s.client.UpdateItem(ctx, input)
		if err == nil {
			return output.Attributes, nil
		}
		if !conditionFailed(err) {
			return nil, err
		}
		_, err = s.client.DeleteItem(ctx, &dynamodb.DeleteItemInput{
			TableName:                 s.table,
			Key:                       input.Key,
			ConditionExpression:       aws.String(isExpired),
			ExpressionAttributeValues: item{":now": input.ExpressionAttributeValues[":now"]},
		})
		if err != nil && !conditionFailed(err) {
			return nil, err
		}
	}
}

func conditionFailed(err error) bool {
	_, failed := errors.AsType[*types.ConditionalCheckFailedException](err)
	return failed
}

// Counters implements store.Store.
func (s *Store) Counters(ctx context.Context, partition string) (map[string]store.Counts, error) {
	sets := map[string]store.Counts{}
	for it, err := range s.query(ctx, tableSource(prefixCounters, partition), store.Range{}) {
		if err != nil {
			return nil, err
		}
		if it.expiry().Passed(s.now()) {
			continue
		}
		values := store.Counts{}
		for attribute := range it {
			if name, ok := strings.CutPrefix(attribute, prefixCounter); ok {
				values[name] = it.number(attribute)
			}
		}
		sets[it.key().Sort] = values
	}
	return sets, nil
}
