package datafolder

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func FuzzABackupNamesOnlyFilesOfItsDatabases(f *testing.F) {
	for _, seed := range []string{"store/000001.sst", "store/../x", "store/.", "/store/x", "store/a/b", "other/x"} {
		f.Add(seed, byte(tar.TypeReg))
	}
	f.Add("store/link", byte(tar.TypeSymlink))
	f.Fuzz(func(t *testing.T, name string, kind byte) {
		var backup bytes.Buffer
		zipped, _ := gzip.NewWriterLevel(&backup, gzip.NoCompression)
		archive := tar.NewWriter(zipped)
		require.NoError(t, packManifest(archive, Manifest{Format: archiveFormat}))
		if archive.WriteHeader(&tar.Header{Name: name, Typeflag: kind}) != nil {
			return
		}
		require.NoError(t, errors.Join(archive.Close(), zipped.Close()))
		_, err := unpack(&backup, func(name string, _ io.Reader) error {
			require.Contains(t, databaseDirs, filepath.Dir(filepath.Clean(name)))
			return nil
		})
		require.Error(t, err, "one database is missing")
	})
}

func FuzzADamagedBackupIsRefusedOrSaysTheSame(f *testing.F) {
	dir, want := f.TempDir(), map[string]string{"queue/a": "jobs", "store/b": "tasks"}
	for name, content := range want {
		require.NoError(f, saveFile(filepath.Join(dir, name), strings.NewReader(content)))
	}
	var whole bytes.Buffer
	require.NoError(f, pack(&whole, dir, time.Unix(0, 0)))
	f.Add(uint16(0), []byte{}, uint16(0))
	f.Add(uint16(40), []byte{1}, uint16(0))
	f.Add(uint16(0), []byte{}, uint16(4))
	f.Fuzz(func(t *testing.T, at uint16, flipped []byte, missing uint16) {
		backup := bytes.Clone(whole.Bytes())
		for i, bits := range flipped {
			backup[(int(at)+i)%len(backup)] ^= bits
		}
		backup = backup[:len(backup)-int(missing)%len(backup)]
		got := map[string]string{}
		_, err := unpack(bytes.NewReader(backup), func(name string, content io.Reader) error {
			data, err := io.ReadAll(content)
			got[name] = string(data)
			return err
		})
		if err == nil || bytes.Equal(backup, whole.Bytes()) {
			require.NoError(t, err)
			require.Equal(t, want, got)
		}
	})
}
