package pebbledir

import (
	"log/slog"
	"os"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
)

func TestAFolderIsPrivateHeldByOneAndKeepsItsFormat(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Chmod(dir, 0o755))
	open := func(format string) (*DB, error) {
		return Open(dir, Options{Format: format, FS: vfs.Default, Log: slog.New(slog.DiscardHandler)})
	}
	db, err := open("2")
	require.NoError(t, err)
	info, err := os.Stat(dir)
	require.NoError(t, err)
	require.EqualValues(t, 0o700, info.Mode().Perm())

	_, err = open("2")
	require.ErrorContains(t, err, "in use by another process")
	require.NoError(t, db.Close())

	_, err = open("1")
	require.ErrorContains(t, err, `it is in format "2" and this release reads "1"`)
	db, err = open("2")
	require.NoError(t, err)
	require.NoError(t, db.Close())
}
