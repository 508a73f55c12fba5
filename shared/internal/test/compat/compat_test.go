package compat

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// root is the top of the repository.
const root = "../../../.."

// scripts/make-compat-fixtures sets these flags. With them, a test records its fixture and checks nothing else.
var (
	releaseSource = flag.String("release", "", "the `folder` with the source of the release to record")
	recordInto    = flag.String("into", "", "the `folder` to record fixtures into")
)

func recording() bool { return *releaseSource != "" }

// source is the code under test: the release while recording, and otherwise this repository.
func source() string {
	if recording() {
		return *releaseSource
	}
	return root
}

// binaries is the folder that the programs under test are built into.
var binaries string

func TestMain(m *testing.M) {
	var err error
	binaries, err = os.MkdirTemp("", "compat")
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	defer os.RemoveAll(binaries)
	m.Run()
}

var buildReach = sync.OnceValue(func() error { return build("./cmd/reach") })

// reachBinary gives the path of the reach command, which it builds once.
func reachBinary(t *testing.T) string {
	t.Helper()
	require.NoError(t, buildReach())
	return filepath.Join(binaries, "reach")
}

func build(arguments ...string) error {
	_, err := runGo(append([]string{"build", "-ldflags", "-s -w", "-o", binaries + "/"}, arguments...)...)
	return err
}

// runGo runs the go command on the source and gives its output.
func runGo(arguments ...string) (string, error) {
	// The cache of `go test` knows only the files that this process looks at. Listing the source makes
	// a change to it run the tests again.
	for _, folder := range []string{"cmd", "functions", "shared"} {
		err := filepath.WalkDir(filepath.Join(source(), folder), func(_ string, _ fs.DirEntry, err error) error {
			return err
		})
		if err != nil {
			return "", err
		}
	}

	var complaints strings.Builder
	command := exec.Command("go", arguments...)
	command.Dir = source()
	command.Stderr = &complaints
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", command, err, &complaints)
	}
	return string(output), nil
}

// forEachFormat runs a subtest on each folder of fixtures.
func forEachFormat(t *testing.T, test func(t *testing.T, fixtures string)) {
	folders, err := filepath.Glob("testdata/format*")
	require.NoError(t, err)
	require.NotEmpty(t, folders)
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) { test(t, folder) })
	}
}

// manifest is what a user of the release knew when its data was copied.
type manifest struct {
	WrittenAt time.Time `json:"written_at"`
	// AgentsURL is where the agents listened.
	AgentsURL string `json:"agents_url"`
	// Credentials holds keys and tokens, and SigningSecrets each agent's secret. They open only this fixture.
	Credentials    map[string]string `json:"credentials"`
	SigningSecrets map[string]string `json:"signing_secrets"`
	// Scenarios names those that were started.
	Scenarios []string `json:"scenarios"`
	// Tasks holds each task's id by the msg_id of its request.
	Tasks map[string]string `json:"tasks"`
	// Answers holds what the release answered to GET, by path.
	Answers map[string]json.RawMessage `json:"answers"`
}

func (m *manifest) write(t *testing.T, path string) {
	m.WrittenAt = time.Now().UTC().Truncate(time.Second)
	writeJSON(t, path, m)
}

func writeJSON(t *testing.T, path string, value any) {
	t.Helper()
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", " ")
	require.NoError(t, encoder.Encode(value))
	writeFile(t, path, text.Bytes())
}

func writeFile(t *testing.T, path string, data []byte) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, data, 0o644))
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

func zipFolder(t *testing.T, folder, path string) {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	require.NoError(t, archive.AddFS(os.DirFS(folder)))
	require.NoError(t, archive.Close())
	writeFile(t, path, packed.Bytes())
}

// unzip unpacks an archive into a temporary folder.
func unzip(t *testing.T, path string) string {
	archive, err := zip.OpenReader(path)
	require.NoError(t, err)
	defer archive.Close()
	folder := t.TempDir()
	require.NoError(t, os.CopyFS(folder, archive))
	return folder
}
