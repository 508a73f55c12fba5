package serve

import (
	"context"
	"io"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/store/datafolder"
)

// CheckBackup reads a backup to its end, and fails unless it is whole. It returns when the backup was made.
func CheckBackup(backup io.Reader) (time.Time, error) {
	manifest, err := datafolder.Check(backup)
	return manifest.CreatedAt, err
}

// Restore makes a new or empty folder into the DataDir of a backup. It returns when the backup was made.
func Restore(ctx context.Context, backup io.Reader, dir string) (time.Time, error) {
	manifest, err := datafolder.Restore(ctx, backup, dir)
	return manifest.CreatedAt, err
}
