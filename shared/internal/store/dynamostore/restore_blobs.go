package dynamostore

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"
)

// scanSegments is how many parts of a restored table are worked on at once.
const scanSegments = 32

// blobCopier gives a restored table blobs of its own. Two tables must share none, since a write to either deletes the
// blob that it replaces. The bucket keeps a deleted blob as a noncurrent version, for longer than DynamoDB can go back.
type blobCopier struct {
	store *Store

	mu    sync.Mutex
	found Restored
}

func (s *Store) copyBlobs(ctx context.Context) (Restored, error) {
	copier := &blobCopier{store: s}
	segments, ctx := errgroup.WithContext(ctx)
	for segment := range int32(scanSegments) {
		segments.Go(func() error { return copier.copySegment(ctx, segment) })
	}
	err := segments.Wait()
	return copier.found, err
}

func (c *blobCopier) copySegment(ctx context.Context, segment int32) error {
	s := c.store
	// An expired record counts as absent, so it needs no blob.
	scan := &dynamodb.ScanInput{
		TableName: s.table, Segment: &segment, TotalSegments: aws.Int32(scanSegments), ConsistentRead: aws.Bool(true),
		FilterExpression:          aws.String("attribute_exists(" + attrBlob + ") AND " + isLive),
		ExpressionAttributeValues: item{":now": number(s.now().Unix())},
		ProjectionExpression:      aws.String(attrPartition + "," + attrSort + "," + attrBlob + "," + attrExpiry),
	}
	for pages := dynamodb.NewScanPaginator(s.client, scan); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx, patiently)
		if err != nil {
			return fmt.Errorf("read the table: %w", err)
		}
		for _, it := range page.Items {
			if err := c.copyBlob(ctx, it); err != nil {
				return fmt.Errorf("copy the body of %v: %w", item(it).key(), err)
			}
		}
	}
	return nil
}

func (c *blobCopier) copyBlob(ctx context.Context, it item) error {
	s, blob := c.store, it.text(attrBlob)
	_, own, err := s.recordOf(ctx, blob)
	if err != nil || own {
		return err
	}
	version, err := s.blobs.newestVersion(ctx, blob)
	if err != nil {
		return err
	}
	if version == "" {
		c.note(func(found *Restored) { found.Missing = append(found.Missing, it.key()) })
		return nil
	}
	copied := blobKey(it.expiry().Time(), s.now())
	if err := s.blobs.copyVersion(ctx, blob, version, copied, s.ownerOf(it.key())); err != nil {
		return err
	}
	if err := s.repoint(ctx, it, copied); err != nil {
		return err
	}
	c.note(func(found *Restored) { found.Copied++ })
	return nil
}

func (c *blobCopier) note(change func(*Restored)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.found)
}

// repoint makes an item point to the copy of its blob, unless a router has written the record in the meantime.
func (s *Store) repoint(ctx context.Context, it item, copied string) error {
	_, err := s.client.UpdateItem(ctx, &dynamodb.UpdateItemInput{
		TableName: s.table, Key: keyItem(prefixRecords, it.key()),
		UpdateExpression: aws.String("SET " + attrBlob + " = :copied"),
		// With :copied in it, a retry whose first attempt succeeded does not discard the copy.
		ConditionExpression:       aws.String(attrBlob + " IN (:blob, :copied)"),
		ExpressionAttributeValues: item{":blob": it[attrBlob], ":copied": text(copied)},
	})
	if _, rewritten := errors.AsType[*types.ConditionalCheckFailedException](err); rewritten {
		s.blobs.discard(ctx, copied)
		return nil
	}
	return err
}

// newestVersion finds a blob even if it has been deleted. It returns "" if the bucket has no version of it.
func (b blobs) newestVersion(ctx context.Context, key string) (string, error) {
	listed, err := b.client().ListObjectVersions(ctx, &s3.ListObjectVersionsInput{Bucket: b.bucket, Prefix: &key})
	if err != nil || len(listed.Versions) == 0 {
		return "", err
	}
	return aws.ToString(listed.Versions[0].VersionId), nil
}

func (b blobs) copyVersion(ctx context.Context, key, version, to string, metadata map[string]string) error {
	source := *b.bucket + "/" + key + "?versionId=" + url.QueryEscape(version)
	_, err := b.client().CopyObject(ctx, &s3.CopyObjectInput{
		Bucket: b.bucket, Key: &to, CopySource: &source,
		Metadata: metadata, MetadataDirective: s3types.MetadataDirectiveReplace,
	})
	return err
}
