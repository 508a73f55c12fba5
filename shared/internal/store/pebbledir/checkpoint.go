package pebbledir

import (
	"errors"
	"io"
	"os"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/record"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/wal"
)

// Checkpoint makes dir a copy of the database, with every write that has returned. Writers go on meanwhile. It is quick
// and takes little room if dir is on the same disk, since most files are then linked and not copied.
func (db *DB) Checkpoint(dir string) error {
	if err := db.DB.Checkpoint(dir, pebble.WithFlushedWAL()); err != nil {
		return err
	}
	return trimLog(dir)
}

// trimLog ends a checkpoint's newest write-ahead log at its first gap. Pebble copies that log while it is written, so
// the copy can pass the writer and be overtaken again. It would then refuse the checkpoint as corrupt
// (cockroachdb/pebble#5142). All that follows a gap was written after the checkpoint began.
func trimLog(dir string) error {
	logs, err := wal.Scan(wal.Dir{FS: vfs.Default, Dirname: dir})
	if err != nil || len(logs) == 0 {
		return err
	}
	records := logs[len(logs)-1].OpenForRead()
	var offset wal.Offset
	for err == nil {
		_, offset, err = records.NextRecord()
	}
	if closeErr := records.Close(); closeErr != nil || errors.Is(err, io.EOF) {
		return closeErr
	}
	if !record.IsInvalidRecord(err) {
		return err
	}
	return os.Truncate(offset.PhysicalFile, offset.Physical)
}
