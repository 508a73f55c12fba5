package datafolder

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// Backup gives an archive with all the work that has been acknowledged so far. The router goes on meanwhile, however
// slowly the archive is read. The caller must close it.
func (f *Folder) Backup(ctx context.Context) (io.ReadCloser, error) {
	began := f.now()
	dir, err := f.checkpoint(ctx)
	if err != nil {
		return nil, fmt.Errorf("copy the data folder for a backup: %w", err)
	}
	reader, writer := io.Pipe()
	removed := make(chan error, 1)
	go func() {
		defer close(removed)
		writer.CloseWithError(pack(writer, dir, began))
		removed <- os.RemoveAll(dir)
	}()
	return download{reader, removed}, nil
}

// checkpoint copies the queue and the store into a new folder, and returns its path.
func (f *Folder) checkpoint(ctx context.Context) (string, error) {
	parent := filepath.Join(f.dir, checkpointsDir)
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(parent, "")
	if err != nil {
		return "", err
	}
	copyStore := func() error { return f.Store.Checkpoint(ctx, filepath.Join(dir, storeDir)) }
	if err := f.Queue.Checkpoint(filepath.Join(dir, queueDir), copyStore); err != nil {
		return "", errors.Join(err, os.RemoveAll(dir))
	}
	return dir, nil
}

// download is an archive that is packed as it is read.
type download struct {
	*io.PipeReader
	removed <-chan error
}

// Close stops the packing, and waits until the checkpoint has been removed.
func (d download) Close() error { return errors.Join(d.PipeReader.Close(), <-d.removed) }
