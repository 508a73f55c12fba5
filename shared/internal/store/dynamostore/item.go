package dynamostore

import (
	"fmt"
	"hash/crc32"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/agent-reach/agent-reach/shared/internal/store"
)

// Attribute names are short because writes are billed by the kilobyte, names included.
const (
	attrPartition = "p"
	attrSort      = "s"
	attrVersion   = "v"
	attrData      = "d"
	attrBlob      = "b" // the S3 key of data that is too large for attrData
	attrToken     = "w" // a random token that identifies the write
	attrExpiry    = "x" // the table's TTL attribute
	attrNote      = "n"
)

// Prefixes keep records and counters apart, and let a sort key be empty.
const (
	prefixRecords  = "r"
	prefixCounters = "c"
	prefixSort     = "#"
	prefixCounter  = "+" // starts the name of a counter's attribute
)

// wideShards is how many partitions a listing of a wide index is spread over.
const wideShards = 16

// keyAttributes name a partition key and a sort key.
type keyAttributes struct{ partition, sort string }

// indexKeys must agree with template.yaml, where each index is named after its store.Index.
var indexKeys = map[store.Index]keyAttributes{
	store.IndexDue:          {"dp", "ds"},
	store.IndexRecent:       {"rp", "rs"},
	store.IndexStatus:       {"sp", "ss"},
	store.IndexWaiting:      {"wp", "ws"},
	store.IndexTrace:        {"tp", "ts"},
	store.IndexConversation: {"cp", "cs"},
}

type item map[string]types.AttributeValue

func keyItem(prefix string, key store.Key) item {
	return item{attrPartition: text(prefix + key.Partition), attrSort: text(prefixSort + key.Sort)}
}

// recordItem returns the item for the next version of a record, without its data.
func recordItem(record store.Record, token string) item {
	it := keyItem(prefixRecords, record.Key)
	it[attrVersion] = number(record.Version + 1)
	it[attrToken] = text(token)
	if !record.Expires.IsZero() {
		it[attrExpiry] = number(int64(store.ExpiryAt(record.Expires)))
	}
	if record.Note != "" {
		it[attrNote] = text(record.Note)
	}
	for _, position := range record.Positions {
		partitions := partitionsOf(position.Listing)
		shard := crc32.ChecksumIEEE([]byte(record.Key.Partition+record.Key.Sort)) % uint32(len(partitions))
		keys := indexKeys[position.Listing.Index]
		it[keys.partition] = text(partitions[shard])
		it[keys.sort] = text(position.Sort)
	}
	return it
}

// partitionsOf returns the index partitions that a listing is spread over.
func partitionsOf(listing store.Listing) []string {
	if !listing.Index.Wide() {
		return []string{listing.Name}
	}
	partitions := make([]string, wideShards)
	for shard := range partitions {
		partitions[shard] = fmt.Sprintf("%x%s", shard, listing.Name)
	}
	return partitions
}

func (it item) key() store.Key {
	partition := it.text(attrPartition)[len(prefixRecords):] // prefixCounters has the same length.
	sort := it.text(attrSort)[len(prefixSort):]
	return store.Key{Partition: partition, Sort: sort}
}

func (it item) expiry() store.Expiry { return store.Expiry(it.number(attrExpiry)) }

func (it item) text(name string) string {
	if value, ok := it[name].(*types.AttributeValueMemberS); ok {
		return value.Value
	}
	return ""
}

func (it item) number(name string) int64 {
	if value, ok := it[name].(*types.AttributeValueMemberN); ok {
		n, _ := strconv.ParseInt(value.Value, 10, 64) // only whole numbers are written
		return n
	}
	return 0
}

func (it item) bytes(name string) []byte {
	if value, ok := it[name].(*types.AttributeValueMemberB); ok {
		return value.Value
	}
	return nil
}

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func number(n int64) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: strconv.FormatInt(n, 10)}
}
