package httpapi

import (
	"context"
	"io"
	"net/http"

	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Backups copies the data of a running router.
type Backups interface {
	// Backup gives a gzip archive of the data as it is now. The caller must close it.
	Backup(ctx context.Context) (io.ReadCloser, error)
}

var (
	backupCreated = adminChange{"backup.create", "backup created"}

	errNoBackups = protocol.Errorf(protocol.CodeNotFound,
		"a router on AWS makes no backup file: its table and bucket can be restored to any moment of the last "+
			"35 days, by the steps in docs/backup.md and `reach restore-table --help`")
)

func (a adminRoutes) backUp(w http.ResponseWriter, r *http.Request, by auth.Principal) error {
	if a.api.Backups == nil {
		return errNoBackups
	}
	archive, err := a.api.Backups.Backup(r.Context())
	if err != nil {
		a.api.Log.ErrorContext(r.Context(), "a backup failed", "by", by.Name, "error", err)
		return protocol.Errorf(protocol.CodeStoreUnavailable, "the router cannot copy its data; its log says why")
	}
	defer archive.Close()
	// The entry comes first, since even a part of the archive may hold secrets.
	a.record(r, by, backupCreated, "router", "")
	w.Header().Set("Content-Type", "application/gzip")
	w.Header().Set("Cache-Control", "no-store")
	if _, err := io.Copy(w, archive); err != nil {
		a.api.Log.WarnContext(r.Context(), "a backup broke off", "by", by.Name, "error", err)
		// The status has been sent, so only a broken connection tells a client such as curl that a part is missing.
		panic(http.ErrAbortHandler)
	}
	return nil
}
