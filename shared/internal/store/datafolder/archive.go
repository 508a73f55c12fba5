package datafolder

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A backup is a tar archive in gzip: the manifest, and then the files of each database. The checksum with which gzip
// ends shows an archive that is damaged or cut short.
const (
	manifestName = "reach-backup.json"
	// archiveFormat names that layout. The databases and their records carry format versions of their own.
	archiveFormat    = 1
	maxManifestBytes = 64 << 10
)

// Manifest describes a backup.
type Manifest struct {
	Format int `json:"format"`
	// CreatedAt is when the backup began. It holds all that was acknowledged before.
	CreatedAt time.Time `json:"created_at"`
}

var errForeign = errors.New("it is not an archive that `reach backup` wrote")

func damaged(cause error) error { return fmt.Errorf("the backup is damaged or cut short: %w", cause) }

// pack writes the archive of the databases in dir. After a failure it leaves out the end, so that no reader accepts it.
func pack(w io.Writer, dir string, createdAt time.Time) error {
	// gzip writes a few hundred bytes at a time, and each write to w wakes its reader.
	buffered := bufio.NewWriterSize(w, 64<<10)
	// A router has better uses for its processor than a smaller file.
	zipped, err := gzip.NewWriterLevel(buffered, gzip.BestSpeed)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(zipped)
	if err := packManifest(archive, Manifest{Format: archiveFormat, CreatedAt: createdAt.UTC()}); err != nil {
		return err
	}
	for _, database := range databaseDirs {
		files, err := os.ReadDir(filepath.Join(dir, database))
		if err != nil {
			return err
		}
		for _, file := range files {
			if err := packFile(archive, dir, path.Join(database, file.Name())); err != nil {
				return err
			}
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return errors.Join(zipped.Close(), buffered.Flush())
}

func packManifest(archive *tar.Writer, manifest Manifest) error {
	text, err := json.Marshal(manifest)
	if err != nil {
		return err
	}
	header := &tar.Header{Name: manifestName, Mode: 0o600, Size: int64(len(text)), ModTime: manifest.CreatedAt}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = archive.Write(text)
	return err
}

func packFile(archive *tar.Writer, dir, name string) error {
	file, err := os.Open(filepath.Join(dir, name))
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	header := &tar.Header{Name: name, Mode: 0o600, Size: info.Size(), ModTime: info.ModTime()}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.Copy(archive, file)
	return err
}

// Check reads a backup to its end, and fails unless it is whole.
func Check(r io.Reader) (Manifest, error) {
	return unpack(r, func(string, io.Reader) error { return nil })
}

// unpack passes each file of a backup to save. The files can be trusted only once it has returned without an error.
func unpack(r io.Reader, save func(name string, content io.Reader) error) (Manifest, error) {
	unzipped, err := gzip.NewReader(r)
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return Manifest{}, err
	}
	if err != nil {
		return Manifest{}, errForeign
	}
	archive := tar.NewReader(unzipped)
	manifest, err := unpackManifest(archive)
	if err != nil {
		return Manifest{}, err
	}
	if err := unpackFiles(archive, save); err != nil {
		return Manifest{}, err
	}
	// The checksum comes after the end of the tar archive.
	if _, err := io.Copy(io.Discard, unzipped); err != nil {
		return Manifest{}, damaged(err)
	}
	return manifest, nil
}

func unpackManifest(archive *tar.Reader) (Manifest, error) {
	var manifest Manifest
	header, err := archive.Next()
	if err != nil {
		return manifest, fmt.Errorf("%w, or its start is damaged", errForeign)
	}
	if header.Name != manifestName {
		return manifest, errForeign
	}
	if err := json.NewDecoder(io.LimitReader(archive, maxManifestBytes)).Decode(&manifest); err != nil {
		return manifest, damaged(err)
	}
	if manifest.Format != archiveFormat {
		const format = "the backup is in format %d and this release reads %d: use the release that made it"
		return manifest, fmt.Errorf(format, manifest.Format, archiveFormat)
	}
	return manifest, nil
}

func unpackFiles(archive *tar.Reader, save func(name string, content io.Reader) error) error {
	found := map[string]bool{}
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return damaged(err)
		}
		database, file, _ := strings.Cut(header.Name, "/")
		isPlainName := filepath.IsLocal(file) && file == filepath.Base(file) && file != "."
		if header.Typeflag != tar.TypeReg || !slices.Contains(databaseDirs, database) || !isPlainName {
			return fmt.Errorf("%w: it holds %.100q", errForeign, header.Name)
		}
		found[database] = true
		if err := save(header.Name, damageReader{archive}); err != nil {
			return err
		}
	}
	for _, database := range databaseDirs {
		if !found[database] {
			return damaged(fmt.Errorf("it lacks the %s", database))
		}
	}
	return nil
}

// damageReader tells a failure to read the archive from a failure to write what was read.
type damageReader struct{ io.Reader }

func (r damageReader) Read(into []byte) (int, error) {
	n, err := r.Reader.Read(into)
	if err != nil && !errors.Is(err, io.EOF) {
		err = damaged(err)
	}
	return n, err
}
