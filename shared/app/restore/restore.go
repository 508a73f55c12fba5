// Package restore is the wiring of `reach restore-table`, not a stable API.
package restore

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/agent-reach/agent-reach/shared/internal/store/dynamostore"
)

// Options name a table that DynamoDB has restored, and the bucket of its stack.
type Options struct {
	Table, Bucket string
	// Region and Profile override this machine's AWS settings.
	Region, Profile string
	// DropMissing deletes the records whose bodies are gone for good.
	DropMissing bool
	// Waiting is called once if DynamoDB has not finished the table yet.
	Waiting func()
}

// Result is what was done to a table.
type Result struct {
	Table string `json:"table"`
	// Copied counts the bodies that were copied for it.
	Copied int `json:"copied"`
	// Missing names the records whose bodies are gone for good.
	Missing []string `json:"missing,omitempty"`
}

// ErrMissing comes with a Result that names the records.
var ErrMissing = dynamostore.ErrMissingBlobs

// Table makes a restored table ready for its stack, with this machine's AWS credentials.
func Table(ctx context.Context, o Options) (Result, error) {
	region, profile := config.WithRegion(o.Region), config.WithSharedConfigProfile(o.Profile)
	settings, err := config.LoadDefaultConfig(ctx, region, profile)
	if err != nil {
		return Result{}, fmt.Errorf("read the AWS settings: %w", err)
	}
	if settings.Region == "" {
		return Result{}, errors.New("no AWS region is set: give --region")
	}
	restoration := dynamostore.Restoration{
		AWS: settings, Table: o.Table, Bucket: o.Bucket, DropMissing: o.DropMissing, Waiting: o.Waiting, Now: time.Now,
	}
	restored, err := restoration.Run(ctx)
	result := Result{Table: o.Table, Copied: restored.Copied}
	for _, key := range restored.Missing {
		result.Missing = append(result.Missing, path.Join(key.Partition, key.Sort))
	}
	slices.Sort(result.Missing)
	return result, err
}
