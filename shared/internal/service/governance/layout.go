package governance

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agent-reach/agent-reach/shared/internal/store"
)

// A day's counters are spread over buckets by a hash of the rule's name. DynamoDB bills each write by the size of the
// whole item, so few buckets make large writes and many buckets make many writes. With 10,000 rules a bucket is about
// 1.3 KB, and a flush makes at most 256 writes for a day.
const (
	buckets = 256
	// partitions spreads a day's writes over several of the store's keys.
	partitions = 8
	// parallelCalls bounds the store calls that a flush or a report makes at once.
	parallelCalls = 16
	// requestsCounter counts all requests. It may be in any bucket, and the day's total is the sum.
	requestsCounter = "n"
	keptDays        = windowDays + 5
)

// day counts UTC days since 1970.
type day int64

const secondsPerDay = 24 * 3600

func dayOf(t time.Time) day    { return day(t.Unix() / secondsPerDay) }
func (d day) start() time.Time { return time.Unix(int64(d)*secondsPerDay, 0).UTC() }
func (d day) String() string   { return d.start().Format(time.DateOnly) }

func (d day) partition(n int) string { return fmt.Sprintf("rules#%s#%d", d, n) }

type bucket struct {
	day    day
	number int
}

func (b bucket) key() store.Key {
	return store.Key{Partition: b.day.partition(b.number % partitions), Sort: fmt.Sprintf("%03d", b.number)}
}

// ruleCounters says where a rule is counted. The counters are named by a hash, so a long rule name costs nothing.
type ruleCounters struct {
	bucket       int
	hits, micros string
}

func countersOf(rule string) ruleCounters {
	sum := sha256.Sum256([]byte(rule))
	id := base64.RawURLEncoding.EncodeToString(sum[1:7])
	return ruleCounters{bucket: int(sum[0]) % buckets, hits: "h" + id, micros: "t" + id}
}

// traffic holds the counters of each day in the window, followed by today's. A day's counters are by partition.
type traffic struct {
	first    day
	counters [windowDays + 1][partitions]store.Counts
	requests [windowDays + 1]int64
}

func readTraffic(ctx context.Context, s store.Store, today day) (*traffic, error) {
	t := &traffic{first: today - windowDays}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls)
	for i := range t.counters {
		for n := range partitions {
			group.Go(func() error {
				sets, err := s.Counters(ctx, (t.first + day(i)).partition(n))
				sums := store.Counts{}
				for _, set := range sets {
					for name, count := range set {
						sums[name] += count
					}
				}
				t.counters[i][n] = sums
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("read rule counters: %w", err)
	}
	for i := range t.counters {
		for _, sums := range t.counters[i] {
			t.requests[i] += sums[requestsCounter]
		}
	}
	return t, nil
}
