package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/display"
	"github.com/agent-reach/agent-reach/shared/app/serve"
)

// backupResult is what backup and restore print.
type backupResult struct {
	File      string    `json:"file"`
	CreatedAt time.Time `json:"created_at"`
	// Data is the folder that was restored.
	Data string `json:"data,omitempty"`
}

func backupCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Save all the data of a running reach serve in one file",
		Long: `Save the store and the queues of a running "reach serve" in a new file, for
"reach restore". Traffic goes on meanwhile. It needs an admin's key.

The file holds secrets and every payload, so only you can read it. It gets its
name only once it is whole. For a router on AWS, see "reach restore-table".`,
		Example: `  reach backup reach-$(date +%F).tar.gz`,
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[0] == stdinPath {
				return usagef("give a file name: a backup is checked before it is kept, so it cannot go to a pipe")
			}
			createdAt, err := a.backUp(cmd.Context(), args[0])
			result := backupResult{File: args[0], CreatedAt: createdAt}
			return show(a, result, err, func(out *display.Printer, result backupResult) {
				out.Linef("Saved the router as of %s in %s. It holds secrets.", display.Time(createdAt), result.File)
			})
		},
	}
}

// backUp downloads into a draft beside the file, and renames that once it is checked and on disk.
func (a *app) backUp(ctx context.Context, path string) (createdAt time.Time, err error) {
	if err := checkAbsent(path); err != nil {
		return time.Time{}, err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".reach-backup-*.partial") // Its mode is 0600.
	if err != nil {
		return time.Time{}, fmt.Errorf("cannot write to the folder %s: %w", filepath.Dir(path), errors.Unwrap(err))
	}
	defer os.Remove(draft.Name())
	defer draft.Close()
	if err := a.client().Backup(ctx, draft); err != nil {
		return time.Time{}, err
	}
	if _, err := draft.Seek(0, io.SeekStart); err != nil {
		return time.Time{}, err
	}
	createdAt, err = serve.CheckBackup(draft)
	if err != nil {
		return time.Time{}, advisedError{err, "Nothing was saved. The router's log may say why."}
	}
	// Another backup may have taken the name by now.
	if err := errors.Join(draft.Sync(), draft.Close(), checkAbsent(path)); err != nil {
		return time.Time{}, err
	}
	return createdAt, os.Rename(draft.Name(), path)
}

func checkAbsent(path string) error {
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s exists, and a backup overwrites nothing: give the name of a new file", path)
	}
	return nil
}

func restoreCommand(a *app) *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Make a data folder for reach serve from a backup",
		Long: `Unpack a file from "reach backup" into a new or empty folder. It needs no router.
A file that is damaged or no backup is refused, and the folder stays empty.

A router that starts on the folder takes up the tasks that were open, and calls
their agents. Stop the router that was backed up first.`,
		Example: `  reach restore reach-2027-01-02.tar.gz --data /var/lib/reach
  reach serve --data /var/lib/reach`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if dir == "" {
				return usagef("--data must name a folder")
			}
			createdAt, err := a.restore(cmd.Context(), args[0], dir)
			result := backupResult{File: args[0], CreatedAt: createdAt, Data: dir}
			return show(a, result, err, func(out *display.Printer, result backupResult) {
				out.Linef("Restored the router as of %s. Start it with `reach serve --data %s`.",
					display.Time(createdAt), result.Data)
			})
		},
	}
	cmd.Flags().StringVar(&dir, "data", ".reach", "the new or empty `DIR` to restore into")
	return cmd
}

func (a *app) restore(ctx context.Context, path, dir string) (createdAt time.Time, err error) {
	backup := a.stdin
	if path != stdinPath {
		file, err := os.Open(path)
		if err != nil {
			return time.Time{}, err
		}
		defer file.Close()
		backup = file
	}
	createdAt, err = serve.Restore(ctx, backup, dir)
	if err != nil {
		return time.Time{}, fmt.Errorf("cannot restore %s: %w", inputName(path), err)
	}
	return createdAt, nil
}
