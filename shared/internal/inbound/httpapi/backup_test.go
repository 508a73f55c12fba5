package httpapi_test

import (
	"context"
	"errors"
	"io"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"

	"github.com/agent-reach/agent-reach/shared/client"
)

// failingDisk gives backups that end in an error, after enough bytes for the status to have been sent.
type failingDisk struct{}

func (failingDisk) Backup(context.Context) (io.ReadCloser, error) {
	start := strings.NewReader(strings.Repeat("x", 64<<10))
	return io.NopCloser(io.MultiReader(start, iotest.ErrReader(errors.New("input/output error")))), nil
}

func TestABackupThatBreaksOffIsNoWholeResponse(t *testing.T) {
	run(t, func(t *testing.T, f fixture) {
		f.api.Backups = failingDisk{}
		server := httptest.NewServer(f.api)
		err := client.New(server.URL, adminKey).Backup(t.Context(), io.Discard)
		server.Close() // This waits for the handler, which writes the log.
		assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
		assert.Empty(t, f.router.Logged("panic"))
	})
}
