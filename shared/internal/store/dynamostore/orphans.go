package dynamostore

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/agent-reach/agent-reach/shared/internal/store"
)

// An orphan is a blob that no item points to: its writer died or was refused before it wrote the item, or could not
// delete the blob that it had replaced. The bucket's lifecycle rules remove orphans from every folder but keptFolder.

const (
	// orphanAge is far longer than any write, so no item can still come to point to a blob of this age.
	orphanAge = day

	// ownerMetadata names the table and the record that a blob was written for.
	ownerMetadata = "owner"
	// maxOwnerBytes is within the 2 KB that S3 allows for an object's metadata.
	maxOwnerBytes = 1900

	// nameAlphabet holds the characters of rand.Text, which names the blobs.
	nameAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"
)

// ownerOf returns the metadata for a blob of a record. A key that is too long for it gets none.
func (s *Store) ownerOf(key store.Key) map[string]string {
	owner := url.Values{"table": {*s.table}, "partition": {key.Partition}, "sort": {key.Sort}}.Encode()
	if len(owner) > maxOwnerBytes {
		return nil
	}
	return map[string]string{ownerMetadata: owner}
}

// prefixAt gives each minute the blobs whose names start with two characters. The 1,024 pairs take turns.
func prefixAt(now time.Time) string {
	const size = int64(len(nameAlphabet))
	minute := now.Unix() / 60
	return keptFolder + string([]byte{nameAlphabet[minute/size%size], nameAlphabet[minute%size]})
}

// RemoveOrphans checks this minute's share of the blobs that never expire, and returns how many it removed.
// Called every minute, it checks them all in 17 hours.
func (s *Store) RemoveOrphans(ctx context.Context) (removed int, err error) {
	now := s.now()
	share := &s3.ListObjectsV2Input{Bucket: s.blobs.bucket, Prefix: aws.String(prefixAt(now))}
	for pages := s3.NewListObjectsV2Paginator(s.blobs.client(), share); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return removed, fmt.Errorf("list blobs: %w", err)
		}
		for _, object := range page.Contents {
			if object.LastModified == nil || now.Sub(*object.LastModified) < orphanAge {
				continue
			}
			orphan, err := s.isOrphan(ctx, *object.Key)
			if err != nil {
				return removed, fmt.Errorf("check %s: %w", *object.Key, err)
			}
			if !orphan {
				continue
			}
			if err := s.blobs.remove(ctx, *object.Key); err != nil {
				return removed, fmt.Errorf("remove %s: %w", *object.Key, err)
			}
			removed++
		}
	}
	return removed, nil
}

// isOrphan reports whether a blob's own record does not point to it. A blob that names no owner, as older ones do not,
// or one in another table, may be in use and is never an orphan.
func (s *Store) isOrphan(ctx context.Context, blob string) (bool, error) {
	key, inThisTable, err := s.recordOf(ctx, blob)
	if err != nil || !inThisTable {
		return false, err
	}
	it, err := s.getItem(ctx, key)
	if err != nil {
		return false, err
	}
	return it.text(attrBlob) != blob, nil
}

// recordOf returns the record that a blob was written for, if the blob exists and that record is in this table.
func (s *Store) recordOf(ctx context.Context, blob string) (key store.Key, inThisTable bool, err error) {
	head, err := s.blobs.client().HeadObject(ctx, &s3.HeadObjectInput{Bucket: s.blobs.bucket, Key: &blob})
	if isGone(err) {
		return store.Key{}, false, nil // Its record has been replaced.
	}
	if err != nil {
		return store.Key{}, false, err
	}
	owner, unreadable := url.ParseQuery(head.Metadata[ownerMetadata])
	key = store.Key{Partition: owner.Get("partition"), Sort: owner.Get("sort")}
	return key, unreadable == nil && owner.Get("table") == *s.table && key.Check() == nil, nil
}

func isGone(err error) bool {
	_, gone := errors.AsType[*types.NotFound](err)
	return gone
}
