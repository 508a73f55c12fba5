package compat

import (
	"bytes"
	"context"
	"encoding/binary"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

func TestDataFolder(t *testing.T) {
	if recording() {
		recordDataFolder(t)
		return
	}
	forEachFormat(t, func(t *testing.T, fixtures string) {
		agents := startAgents(t)
		manifest, relocation := openManifest(t, filepath.Join(fixtures, "folder.json"), agents)
		folder := unzip(t, filepath.Join(fixtures, "folder.zip"))
		relocateDataFolder(t, folder, relocation)

		u := user{T: t, manifest: manifest, host: startServer(t, folder, agents), agents: agents}
		u.checkRecords()
		u.finishScenarios(scenarios)
		assert.Empty(t, u.Scenarios, "the fixture holds scenarios that no test finishes")
		u.run("dead letters", func(u user) { u.checkDeadLetters(1) })
		u.run("rollback", user.checkRollback)
	})
}

func recordDataFolder(t *testing.T) {
	agents := startAgents(t)
	folder := t.TempDir()
	server := startServer(t, folder, agents)
	u := newUser(t, server, agents)
	u.writeRecords()

	// A restart moves the records so far into Pebble's tables. The crash leaves the rest in its log.
	server.stop(syscall.SIGTERM)
	server = startServer(t, folder, agents)
	u.host = server
	u.writeAnswers()
	u.startScenarios(scenarios)
	server.stop(syscall.SIGKILL)

	archive := filepath.Join(*recordInto, "folder.zip")
	zipFolder(t, folder, archive)
	u.write(t, filepath.Join(*recordInto, "folder.json"))

	records := readDataFolder(t, unzip(t, archive))
	u.requireEveryKind(records)
	u.requireStored(scenarios, records)
}

// server is a running `reach serve`.
type server struct {
	address string
	command *exec.Cmd
}

// configFile is applied at the first start only: the folder remembers it, and keeps the later versions.
const configFile = "router: {max_depth: 5}\n"

func startServer(t *testing.T, folder string, agents *agents) *server {
	scratch := t.TempDir()
	configPath := filepath.Join(scratch, "reach.yaml")
	writeFile(t, configPath, []byte(configFile))
	log, err := os.Create(filepath.Join(scratch, "log"))
	require.NoError(t, err)
	defer log.Close()

	arguments := []string{"serve", "--listen", "127.0.0.1:0", "--data", folder, "--config", configPath}
	command := exec.Command(reachBinary(t), arguments...)
	command.Env = append(awsEnvironment(agents.url), "REACH_ADMIN_KEY="+adminKey)
	command.Stderr = log
	require.NoError(t, command.Start())
	s := &server{command: command}
	t.Cleanup(func() {
		s.stop(syscall.SIGKILL)
		if t.Failed() {
			t.Logf("reach serve logged:\n%s", readFile(t, log.Name()))
		}
	})

	deadline := time.Now().Add(patience)
	for s.address == "" {
		time.Sleep(moment)
		logged := string(readFile(t, log.Name()))
		s.address = gjson.Get(logged, `..#(msg=="listening").url`).Str
		hasFailed := s.address == "" && logged != "" && !strings.HasPrefix(logged, "{")
		require.False(t, hasFailed || time.Now().After(deadline), "reach serve did not start")
	}
	return s
}

// awsEnvironment sends all calls to AWS to a stand-in, and gives a process nothing of this machine's settings.
func awsEnvironment(endpoint string) []string {
	return []string{
		"TZ=UTC",
		"AWS_ENDPOINT_URL=" + endpoint,
		"AWS_REGION=us-east-1",
		"AWS_ACCESS_KEY_ID=testing",
		"AWS_SECRET_ACCESS_KEY=testing",
		"AWS_EC2_METADATA_DISABLED=true",
		"AWS_CONFIG_FILE=" + os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}
}

// stop ends the server, if it still runs.
func (s *server) stop(signal os.Signal) {
	_ = s.command.Process.Signal(signal)
	_ = s.command.Wait()
}

func (s *server) url() string { return s.address }

func (s *server) connect(t *testing.T, token string) { s.dial(t, token) }

func (s *server) sendFrame(t *testing.T, token, frame string) {
	require.NoError(t, s.dial(t, token).Write(t.Context(), websocket.MessageText, []byte(frame)))
}

func (s *server) dial(t *testing.T, token string) *websocket.Conn {
	options := &websocket.DialOptions{HTTPHeader: http.Header{"Authorization": {"Bearer " + token}}}
	//nolint:bodyclose // Dial closes the body.
	connection, _, err := websocket.Dial(context.Background(), s.address+"/socket", options)
	require.NoError(t, err)
	t.Cleanup(func() { _ = connection.CloseNow() })
	return connection
}

// The rest of this file knows the layout of the store in format 1. The first byte of a key says what it holds.
const (
	recordRow  = 'r' // its value starts with a version and an expiry, as varints
	counterRow = 'c' // likewise
	expiryKey  = 'e' // the key goes on with an expiry in eight bytes, and then the key of a row
)

func relocateDataFolder(t *testing.T, folder string, r relocation) {
	rewriteDatabase(t, filepath.Join(folder, "queue"), func(key, value []byte) ([]byte, []byte) {
		return key, r.apply(value)
	})
	rewriteDatabase(t, filepath.Join(folder, "store"), func(key, value []byte) ([]byte, []byte) {
		switch key[0] {
		case recordRow, counterRow:
			version, expiry, rest := splitRow(value)
			header := binary.AppendUvarint(binary.AppendUvarint(nil, version), r.shiftExpiry(expiry))
			return r.apply(key), slices.Concat(header, r.apply(rest))
		case expiryKey:
			expiry := r.shiftExpiry(binary.BigEndian.Uint64(key[1:]))
			return slices.Concat(binary.BigEndian.AppendUint64([]byte{expiryKey}, expiry), r.apply(key[9:])), value
		default:
			return r.apply(key), r.apply(value)
		}
	})
}

func splitRow(value []byte) (version, expiry uint64, rest []byte) {
	version, versionSize := binary.Uvarint(value)
	expiry, expirySize := binary.Uvarint(value[versionSize:])
	return version, expiry, value[versionSize+expirySize:]
}

func readDataFolder(t *testing.T, folder string) storedRecords {
	records := storedRecords{}
	rewriteDatabase(t, filepath.Join(folder, "store"), func(key, value []byte) ([]byte, []byte) {
		if key[0] == recordRow || key[0] == counterRow {
			partition := key[2 : 2+key[1]] // its length comes first
			_, object, _ := bytes.Cut(value, []byte("\x01{\""))
			records[string(partition)] = `{"` + string(object)
		}
		return key, value
	})
	return records
}

// rewriteDatabase passes each entry of a Pebble database through rewrite, and stores those that change.
func rewriteDatabase(t *testing.T, folder string, rewrite func(key, value []byte) (newKey, newValue []byte)) {
	db, err := pebble.Open(folder, &pebble.Options{ErrorIfNotExists: true, Logger: pebbleLog{t}})
	require.NoError(t, err)
	entries, err := db.NewIter(nil)
	require.NoError(t, err)
	removals := db.NewBatch()
	additions := db.NewBatch()
	for entries.First(); entries.Valid(); entries.Next() {
		key, value := rewrite(entries.Key(), entries.Value())
		if !bytes.Equal(key, entries.Key()) || !bytes.Equal(value, entries.Value()) {
			require.NoError(t, removals.Delete(entries.Key(), nil))
			require.NoError(t, additions.Set(key, value, nil))
		}
	}
	require.NoError(t, entries.Close())
	require.NoError(t, removals.Commit(pebble.Sync))
	require.NoError(t, additions.Commit(pebble.Sync))
	require.NoError(t, db.Close())
}

// pebbleLog fails the test on Pebble's errors, and drops its other lines.
type pebbleLog struct{ *testing.T }

func (pebbleLog) Infof(string, ...any) {}
