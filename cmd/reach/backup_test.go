package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/app/serve"
	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// steadySenders submit tasks until they are stopped, and note the payload of each that the router acknowledged.
type steadySenders struct {
	stop     func()
	payloads sync.Map
	count    atomic.Int64
}

func sendSteadily(t *testing.T, router *client.Client, receivers ...string) *steadySenders {
	ctx, cancel := context.WithCancel(t.Context())
	var sending sync.WaitGroup
	s := &steadySenders{stop: func() {
		cancel()
		sending.Wait()
	}}
	t.Cleanup(s.stop)
	for _, receiver := range receivers {
		sending.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				request := withPayload(fmt.Sprintf(`{"n":%d}`, n))
				request.Receiver = receiver
				if accepted, err := router.Submit(ctx, request); err == nil {
					s.payloads.Store(accepted.TaskID, string(request.Payload))
					s.count.Add(1)
				}
			}
		})
	}
	return s
}

func TestABackupUnderTrafficHoldsEveryAcknowledgedTask(t *testing.T) {
	r := emptyRouter(t)
	r.piping("registry: {heartbeat_timeout: 3600}").ok("apply", "-")
	echo := func(request protocol.Envelope) protocol.Envelope { return protocol.Envelope{Payload: request.Payload} }
	r.agent("quick", echo)
	// This agent answers only after the backup. So one of its tasks is in a call then, and the others stand in line.
	backedUp := make(chan struct{})
	stuck := r.agent("stuck", func(request protocol.Envelope) protocol.Envelope {
		select {
		case <-backedUp:
		case <-t.Context().Done():
		}
		return echo(request)
	})
	stuck.MaxConcurrency = 1
	r.register(stuck)
	key := strings.TrimSpace(r.ok("keys", "create", "shop"))
	shop := client.New(r.env["REACH_URL"], key)
	senders := sendSteadily(t, shop, "quick", "quick", "stuck")
	require.Eventually(t, func() bool { return senders.count.Load() >= 100 }, time.Minute, time.Millisecond)

	acknowledged := map[string]string{}
	for id, payload := range senders.payloads.Range {
		acknowledged[id.(string)] = payload.(string)
	}
	file, dir := filepath.Join(t.TempDir(), "backup.tar.gz"), filepath.Join(t.TempDir(), "new", "data")
	assert.Contains(t, r.ok("backup", file), "It holds secrets")
	senders.stop()
	close(backedUp)
	assert.Contains(t, r.ok("restore", file, "--data", dir), "reach serve --data "+dir)

	options := serve.Options{Listen: "127.0.0.1:0", DataDir: dir, AdminKey: testAdminKey}
	restored, err := serve.Start(t.Context(), options)
	require.NoError(t, err)
	defer restored.Close()
	shop = client.New(restored.URL(), key)
	for id, payload := range acknowledged {
		task, err := shop.Wait(t.Context(), id)
		require.NoError(t, err)
		require.Equal(t, protocol.TaskSucceeded, task.Status, id)
		assert.JSONEq(t, payload, string(task.Result.Payload))
	}
	info, err := os.Stat(file)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())
	assert.Regexp(t, `admin +backup.create`, r.ok("audit"))
}

func TestBackupAndRestoreOverwriteNothing(t *testing.T) {
	r := emptyRouter(t)
	file := filepath.Join(t.TempDir(), "backup.tar.gz")
	r.ok("backup", file)
	assert.Contains(t, r.fails("backup", file), "exists, and a backup overwrites nothing")
	assert.Contains(t, r.fails("restore", file, "--data", filepath.Dir(file)),
		`is not empty (it holds "backup.tar.gz")`)
	assert.Contains(t, r.fails("restore", r.file("reach.yaml", shopConfig), "--data", t.TempDir()),
		"reach.yaml: it is not an archive that `reach backup` wrote")
}

func TestABackupThatFailsLeavesNoFile(t *testing.T) {
	r := emptyRouter(t)
	var whole strings.Builder
	require.NoError(t, r.api.Backup(t.Context(), &whole))
	answering := func(contentType, body string) terminal {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", contentType)
			fmt.Fprint(w, body)
		}))
		t.Cleanup(server.Close)
		return terminal{t: t, env: map[string]string{"REACH_URL": server.URL, "REACH_KEY": testAdminKey}}
	}
	for want, term := range map[string]terminal{
		"damaged or cut short":  answering("application/gzip", whole.String()[:whole.Len()-4]),
		"not a router's answer": answering("text/html", "<h1>Sign in</h1>"),
		"FORBIDDEN":             r.withKey(r.ok("keys", "create", "ops", "--role", "operator")),
	} {
		dir := t.TempDir()
		assert.Contains(t, term.fails("backup", filepath.Join(dir, "backup.tar.gz")), want)
		left, err := os.ReadDir(dir)
		require.NoError(t, err)
		assert.Empty(t, left, want)
	}
}
