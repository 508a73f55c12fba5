package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

const mediaGzip = "application/gzip"

// Backup writes an archive of all the data of a `reach serve` to w, secrets included. It needs an admin's key. After an
// error, w may hold a part of the archive. A router on AWS answers NOT_FOUND.
//
// The Timeout of the HTTP client does not apply: the call takes as long as data keeps coming.
func (c *Client) Backup(ctx context.Context, w io.Writer) error {
	ctx, hangUp := context.WithCancelCause(ctx)
	defer hangUp(nil)
	silence := time.AfterFunc(longestSilence, func() { hangUp(errSilent) })
	defer silence.Stop()
	err := c.downloadBackup(ctx, w, silence)
	if err != nil && errors.Is(context.Cause(ctx), errSilent) {
		return errSilent
	}
	return err
}

func (c *Client) downloadBackup(ctx context.Context, w io.Writer, silence *time.Timer) error {
	req, err := c.prepare(request{method: http.MethodPost, path: "/backup", accept: mediaGzip})
	if err != nil {
		return err
	}
	out, err := c.httpRequest(ctx, req)
	if err != nil {
		return err
	}
	in, err := c.doWithoutTimeout(out)
	if err != nil {
		return err
	}
	defer func() { _ = in.Body.Close() }()
	if in.StatusCode != http.StatusOK || in.Header.Get("Content-Type") != mediaGzip {
		res, err := readResponse(out, in)
		if err != nil {
			return err
		}
		return res.notFromRouter()
	}
	if _, err := io.Copy(w, watchedReader{in.Body, silence}); err != nil {
		return fmt.Errorf("the backup broke off: %w", err)
	}
	return nil
}
