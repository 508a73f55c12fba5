package dynamostore

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"golang.org/x/sync/errgroup"

	"github.com/agent-reach/agent-reach/shared/internal/store"
)

// maxPageItems bounds the items in one page of a query. DynamoDB also ends a page at one megabyte.
const maxPageItems = 10_000

// Scan implements store.Store.
func (s *Store) Scan(ctx context.Context, partition string, within store.Range) ([]store.Record, error) {
	var records []store.Record
	for it, err := range s.query(ctx, tableSource(prefixRecords, partition), within) {
		if err != nil {
			return nil, err
		}
		record, err := s.loadRecord(ctx, it)
		if errors.Is(err, store.ErrNotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		records = append(records, record)
		if within.Full(len(records)) {
			break
		}
	}
	return records, nil
}

// List implements store.Store. It queries all the partitions of a wide listing at once.
func (s *Store) List(ctx context.Context, listing store.Listing, within store.Range) ([]store.Entry, error) {
	keys := indexKeys[listing.Index]
	partitions := partitionsOf(listing)
	shards := make([][]store.Entry, len(partitions))
	group, ctx := errgroup.WithContext(ctx)
	for i, partition := range partitions {
		group.Go(func() error {
			from := source{index: aws.String(string(listing.Index)), keys: keys, partition: partition}
			for it, err := range s.query(ctx, from, within) {
				if err != nil {
					return err
				}
				entry := store.Entry{Key: it.key(), Sort: it.text(keys.sort), Note: it.text(attrNote)}
				shards[i] = append(shards[i], entry)
				if within.Full(len(shards[i])) {
					break
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return store.Page(slices.Concat(shards...), within, func(e store.Entry) string { return e.Sort }), nil
}

// source is a partition of the table, or of an index.
type source struct {
	index                 *string
	keys                  keyAttributes
	partition, sortPrefix string
}

func tableSource(prefix, partition string) source {
	return source{keys: keyAttributes{attrPartition, attrSort}, partition: prefix + partition, sortPrefix: prefixSort}
}

// query yields the items within a range, page by page, until the caller stops.
func (s *Store) query(ctx context.Context, from source, within store.Range) iter.Seq2[item, error] {
	return func(yield func(item, error) bool) {
		empty := within.Below != "" && within.Above >= within.Below
		if empty || len(from.partition) > store.MaxKeyPart+len(prefixRecords) {
			return
		}
		pages := dynamodb.NewQueryPaginator(s.client, s.queryInput(from, within))
		for pages.HasMorePages() {
			page, err := pages.NextPage(ctx)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, it := range page.Items {
				sort := item(it).text(from.keys.sort)[len(from.sortPrefix):]
				if within.Contains(sort) && !yield(it, nil) {
					return
				}
			}
		}
	}
}

// queryInput builds a query that includes the bounds, since DynamoDB has no strict BETWEEN. query filters them out.
func (s *Store) queryInput(from source, within store.Range) *dynamodb.QueryInput {
	condition := from.keys.partition + " = :partition"
	values := item{":partition": text(from.partition)}
	above, below := text(from.sortPrefix+asBound(within.Above)), text(from.sortPrefix+asBound(within.Below))
	switch {
	case within.Above != "" && within.Below != "":
		condition += " AND " + from.keys.sort + " BETWEEN :above AND :below"
		values[":above"], values[":below"] = above, below
	case within.Above != "":
		condition += " AND " + from.keys.sort + " >= :above"
		values[":above"] = above
	case within.Below != "":
		condition += " AND " + from.keys.sort + " <= :below"
		values[":below"] = below
	}
	input := &dynamodb.QueryInput{
		TableName:                 s.table,
		IndexName:                 from.index,
		KeyConditionExpression:    &condition,
		ExpressionAttributeValues: values,
		ConsistentRead:            aws.Bool(from.index == nil),
		ScanIndexForward:          aws.Bool(!within.Descending),
	}
	if within.Limit > 0 {
		input.Limit = aws.Int32(int32(min(within.Limit, maxPageItems) + 1)) // The first item may be the bound.
	}
	return input
}

// asBound turns a bound into a key that DynamoDB accepts. A bound may come from a user's cursor, or end in "\xff".
func asBound(bound string) string {
	bound = strings.ToValidUTF8(bound, string(utf8.MaxRune))
	return strings.ToValidUTF8(bound[:min(len(bound), store.MaxKeyPart+utf8.UTFMax)], "")
}
