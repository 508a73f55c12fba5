package pebbledir

import (
	"bytes"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
)

// overtakenFS plays a writer that overtakes the copy of a log. Where the log ended, its reader gets bytes that had not
// been written yet, and after those what overtake has written.
type overtakenFS struct {
	vfs.FS
	overtake func()
}

func (fs *overtakenFS) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	file, err := fs.FS.Open(name, options...)
	if err != nil || !strings.HasSuffix(name, ".log") {
		return file, err
	}
	return &overtakenFile{File: file, overtake: fs.overtake}, nil
}

type overtakenFile struct {
	vfs.File
	overtake func()
}

func (f *overtakenFile) Read(into []byte) (int, error) {
	n, err := f.File.Read(into)
	if n == 0 && f.overtake != nil {
		f.overtake()
		f.overtake = nil
		n, err = f.File.Read(into)
		clear(into[:n])
	}
	return n, err
}

func TestACheckpointOpensThoughAWriterOvertookTheCopyOfItsLog(t *testing.T) {
	files := &overtakenFS{FS: vfs.Default}
	options := Options{Format: "test", MemTableBytes: 4 << 20, FS: files, Log: slog.New(slog.DiscardHandler)}
	db, err := Open(t.TempDir(), options)
	require.NoError(t, err)
	defer db.Close()
	require.NoError(t, db.Flush()) // The first log of a new database is in an older format, which hides a gap.
	value := bytes.Repeat([]byte("x"), 10<<10)
	write := func(prefix string, count int) {
		for i := range count {
			require.NoError(t, db.Set(fmt.Append(nil, prefix, i), value, pebble.Sync))
		}
	}
	write("before", 2)
	files.overtake = func() { write("during", 12) }

	dir := filepath.Join(t.TempDir(), "checkpoint")
	require.NoError(t, db.Checkpoint(dir))

	options.FS = vfs.Default
	copied, err := Open(dir, options)
	require.NoError(t, err)
	defer copied.Close()
	found, closer, err := copied.Get([]byte("before1"))
	require.NoError(t, err)
	defer closer.Close()
	require.Equal(t, value, found)
}
