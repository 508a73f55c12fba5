package datafolder

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Restore makes a data folder of a backup. The folder must be new or empty, and stays empty unless the backup is whole.
func Restore(ctx context.Context, backup io.Reader, dir string) (Manifest, error) {
	if err := makeEmpty(dir); err != nil {
		return Manifest{}, err
	}
	// While this folder is there, neither a router nor another restore takes dir.
	unpacked := filepath.Join(dir, restoringDir)
	if err := os.Mkdir(unpacked, 0o700); err != nil {
		return Manifest{}, err
	}
	manifest, err := unpack(backup, func(name string, content io.Reader) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return saveFile(filepath.Join(unpacked, name), content)
	})
	if err == nil {
		err = checkOpens(unpacked)
	}
	if err != nil {
		return Manifest{}, errors.Join(err, os.RemoveAll(unpacked))
	}
	return manifest, moveUp(unpacked, dir)
}

// makeEmpty creates dir, or checks that it is empty.
func makeEmpty(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("make the data folder: %w", err)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Name() != "lost+found" { // A new volume has that at its root.
			const format = "the folder %s is not empty (it holds %q), and a restore overwrites nothing: choose another"
			return fmt.Errorf(format, dir, entry.Name())
		}
	}
	return nil
}

func saveFile(path string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Sync(), file.Close())
}

// checkOpens finds databases in a format that this release cannot read.
func checkOpens(dir string) error {
	folder, err := Open(dir, time.Now, slog.New(slog.DiscardHandler))
	if err != nil {
		return fmt.Errorf("the data in the backup does not open: %w", err)
	}
	return folder.Close()
}

// moveUp moves the databases from unpacked to dir, and removes unpacked last.
func moveUp(unpacked, dir string) error {
	for _, database := range databaseDirs {
		if err := os.Rename(filepath.Join(unpacked, database), filepath.Join(dir, database)); err != nil {
			return err
		}
	}
	if err := os.Remove(unpacked); err != nil {
		return err
	}
	folder, err := vfs.Default.OpenDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
