package dynamostore

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/agent-reach/agent-reach/shared/internal/store"
)

// writeUnits is what DynamoDB bills for the named attributes. It counts a number as its digits,
// which is more than DynamoDB does.
func writeUnits(it item, overhead int, names ...string) int {
	size := overhead
	for _, name := range names {
		size += len(name) + len(it.text(name)) + len(it.bytes(name)) + len(fmt.Sprint(it.number(name)))
	}
	return (size + 1023) / 1024
}

func TestATaskCostsAtMostTenWriteUnits(t *testing.T) {
	const indexOverhead = 100
	id := strings.Repeat("i", 36)
	record := store.Record{Key: store.Key{Partition: "task/" + id}, Note: id + id, Expires: time.Now()}
	for _, index := range []store.Index{store.IndexDue, store.IndexRecent, store.IndexTrace, store.IndexConversation} {
		listing := store.Listing{Index: index, Name: id}
		position := store.Position{Listing: listing, Sort: "2030-01-01T00:00:00.000Z" + id}
		record.Positions = append(record.Positions, position)
	}
	units, before := 0, item{}
	for _, size := range []int{1300, 2048} {
		after := recordItem(record, strings.Repeat("w", tokenLength))
		after[attrData] = text(strings.Repeat("d", size))
		var names []string
		for name := range after {
			names = append(names, name)
		}
		units += writeUnits(after, 0, names...)
		for _, keys := range indexKeys {
			if before.text(keys.partition)+before.text(keys.sort) != after.text(keys.partition)+after.text(keys.sort) {
				units += writeUnits(after, indexOverhead, attrPartition, attrSort, attrNote, keys.partition, keys.sort)
			}
		}
		before, record.Positions = after, record.Positions[1:]
	}
	assert.Equal(t, 10, units)
}

func TestAWideListingUsesEveryShard(t *testing.T) {
	used := map[string]bool{}
	position := store.Position{Listing: store.Listing{Index: store.IndexDue, Name: "all"}, Sort: "1"}
	for range 1000 {
		record := store.Record{Key: store.Key{Partition: rand.Text()}, Positions: []store.Position{position}}
		it := recordItem(record, "")
		used[it.text(indexKeys[store.IndexDue].partition)] = true
	}
	assert.Len(t, used, wideShards)
}

func TestAFullUpdateOfCountersFitsAnExpression(t *testing.T) {
	s := New(aws.Config{}, "table", "bucket", time.Now)
	input := s.addInput(store.Key{}, make([]string, countersPerUpdate), nil, 1)
	assert.Less(t, len(*input.UpdateExpression), 4000)
}

func TestTheBucketsLifecycleRemovesOnlyBlobsOfExpiredRecords(t *testing.T) {
	source, err := os.ReadFile("../../../../template.yaml")
	require.NoError(t, err)
	var template struct {
		Resources map[string]struct {
			Properties struct {
				Lifecycle struct {
					Rules []struct {
						Prefix string `yaml:"Prefix"`
						Days   int    `yaml:"ExpirationInDays"`
					} `yaml:"Rules"`
				} `yaml:"LifecycleConfiguration"`
			} `yaml:"Properties"`
		} `yaml:"Resources"`
	}
	require.NoError(t, yaml.Unmarshal(source, &template))
	lifetimes := func(key string) (days []int) {
		for _, rule := range template.Resources["Bucket"].Properties.Lifecycle.Rules {
			if strings.HasPrefix(key, rule.Prefix) && rule.Days > 0 {
				days = append(days, rule.Days)
			}
		}
		return days
	}

	now := time.Now()
	for days := range 401 {
		found := lifetimes(blobKey(now.Add(time.Duration(days)*day), now))
		require.Len(t, found, 1, "%d days", days)
		require.Greater(t, found[0], days)
	}
	assert.Empty(t, lifetimes(blobKey(time.Time{}, now)))
	assert.Empty(t, lifetimes(blobKey(now.Add(1000*day), now)))
}
