package datafolder

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/store/pebbledir"
)

var (
	quiet  = slog.New(slog.DiscardHandler)
	moment = time.Date(2027, 1, 2, 9, 0, 0, 0, time.UTC)
	key    = store.Key{Partition: "task/1"}
)

func open(t *testing.T, dir string) *Folder {
	t.Helper()
	folder, err := Open(dir, func() time.Time { return moment }, quiet)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, folder.Close()) })
	return folder
}

func readAll(t *testing.T, backup io.ReadCloser) []byte {
	t.Helper()
	whole, err := io.ReadAll(backup)
	require.NoError(t, err)
	require.NoError(t, backup.Close())
	return whole
}

// archiveOf takes a name and a content for each file.
func archiveOf(t *testing.T, files ...string) []byte {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipped)
	for file := range slices.Chunk(files, 2) {
		require.NoError(t, archive.WriteHeader(&tar.Header{Name: file[0], Size: int64(len(file[1]))}))
		_, err := io.WriteString(archive, file[1])
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	require.NoError(t, zipped.Close())
	return out.Bytes()
}

func assertEmpty(t *testing.T, dir string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, entries)
}

func TestABackupHoldsItsMomentHoweverLateItIsRead(t *testing.T) {
	ctx, folder := t.Context(), open(t, t.TempDir())
	require.NoError(t, folder.Store.Put(ctx, store.Record{Key: key, Data: []byte("then"), Lazy: true}))
	require.NoError(t, folder.Queue.Send(ctx, queue.Events, queue.Message{Body: []byte("then")}))
	backup, err := folder.Backup(ctx)
	require.NoError(t, err)
	require.NoError(t, folder.Store.Put(ctx, store.Record{Key: key, Version: 1, Data: []byte("later")}))
	require.NoError(t, folder.Queue.Send(ctx, queue.Events, queue.Message{Body: []byte("later")}))

	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "lost+found"), 0o700))
	manifest, err := Restore(ctx, bytes.NewReader(readAll(t, backup)), dir)
	require.NoError(t, err)
	assert.Equal(t, Manifest{Format: 1, CreatedAt: moment}, manifest)
	assertEmpty(t, filepath.Join(folder.dir, checkpointsDir))

	restored := open(t, dir)
	record, err := restored.Store.Get(ctx, key)
	require.NoError(t, err)
	assert.Equal(t, "then", string(record.Data))
	messages, err := restored.Queue.Receive(ctx, queue.Events, 10, time.Minute, 0)
	require.NoError(t, err)
	require.Len(t, messages, 1)
	assert.Equal(t, "then", string(messages[0].Body))
}

func TestABackupThatIsGivenUpLeavesNoCopyBehind(t *testing.T) {
	dir := t.TempDir()
	leftByAKill := filepath.Join(dir, checkpointsDir, "1")
	require.NoError(t, os.MkdirAll(leftByAKill, 0o700))
	backup, err := open(t, dir).Backup(t.Context())
	require.NoError(t, err)
	require.NoError(t, backup.Close())
	assertEmpty(t, filepath.Join(dir, checkpointsDir))
}

func TestOpenLeavesItsOwnersCheckpointsAlone(t *testing.T) {
	dir := t.TempDir()
	model := filepath.Join(dir, "checkpoints", "epoch-3")
	require.NoError(t, os.MkdirAll(model, 0o700))
	open(t, dir)
	assert.DirExists(t, model)
}

func TestRestoreRefusesWhatIsNoWholeBackupAndLeavesTheFolderEmpty(t *testing.T) {
	folder := open(t, t.TempDir())
	noise := make([]byte, 200<<10)
	rand.Read(noise)
	require.NoError(t, folder.Store.Put(t.Context(), store.Record{Key: key, Data: noise}))
	backup, err := folder.Backup(t.Context())
	require.NoError(t, err)
	whole := readAll(t, backup)
	flipped := bytes.Clone(whole)
	flipped[len(whole)/2] ^= 1

	const manifest = `{"format":1}`
	const foreign, damaged = "not an archive that `reach backup` wrote", "damaged or cut short"
	for name, c := range map[string]struct {
		file []byte
		want string
	}{
		"an empty file":       {nil, foreign},
		"an export":           {[]byte(`{"agents":[],"rules":[]}`), foreign},
		"another archive":     {archiveOf(t, "store/000001.log", ""), foreign},
		"half of it":          {whole[:len(whole)/2], damaged},
		"all but a byte":      {whole[:len(whole)-1], damaged},
		"a flipped bit":       {flipped, damaged},
		"no store":            {archiveOf(t, manifestName, manifest, "queue/LOCK", ""), "it lacks the store"},
		"a later format":      {archiveOf(t, manifestName, `{"format":2}`), "in format 2 and this release reads 1"},
		"a later database":    {laterDatabases(t), `it is in format "later"`},
		"a path that leaves":  {archiveOf(t, manifestName, manifest, "store/../../outside", ""), foreign},
		"a file of its own":   {archiveOf(t, manifestName, manifest, "notes.txt", ""), `it holds "notes.txt"`},
		"a manifest of noise": {archiveOf(t, manifestName, "?"), damaged},
	} {
		dir := t.TempDir()
		_, err := Restore(t.Context(), bytes.NewReader(c.file), dir)
		assert.ErrorContains(t, err, c.want, name)
		assertEmpty(t, dir)
	}
}

// laterDatabases is a whole archive from a release with another layout of keys.
func laterDatabases(t *testing.T) []byte {
	dir := t.TempDir()
	for _, name := range databaseDirs {
		options := pebbledir.Options{Format: "later", FS: vfs.Default, Log: quiet}
		db, err := pebbledir.Open(filepath.Join(dir, name), options)
		require.NoError(t, err)
		require.NoError(t, db.Close())
	}
	var archive bytes.Buffer
	require.NoError(t, pack(&archive, dir, moment))
	return archive.Bytes()
}

func TestARouterDoesNotStartOnARestoreThatWasStopped(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, restoringDir), 0o700))
	_, err := Open(dir, time.Now, quiet)
	assert.ErrorContains(t, err, "has not finished")
}
