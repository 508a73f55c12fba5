//go:build aws

package stack

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

func run(command *exec.Cmd) (stdout, stderr string, err error) {
	var out, messages strings.Builder
	command.Stdout, command.Stderr = &out, &messages
	err = command.Run()
	return out.String(), messages.String(), err
}

func TestInvokeRunsTheSamplesInTurn(t *testing.T) {
	t.Parallel()
	steps := []string{"register", "dispatch", "queued", "ingest", "route=" + root + "/events/route-tasks.json"}
	stdout, stderr, err := run(exec.Command(root+"/scripts/invoke", steps...))
	require.NoError(t, err, stderr)
	assert.Equal(t, "succeeded", replyOf(gjson.Get(stdout, "..4")).Get("tasks.0.status").Str, stdout)

	_, stderr, err = run(exec.Command(root+"/scripts/invoke", "ruote"))
	assert.Error(t, err)
	assert.Contains(t, stderr, "there is no sample 'ruote'")
}

// fakeTools stand in for the SAM and AWS CLIs. They note their arguments in $CALLS.
var fakeTools = map[string]string{
	"sleep": "",
	"sam":   `echo "sam $*" | tee -a "$CALLS"; test "$1" != "$FAILING"`,
	"aws": `echo "aws $*" >>"$CALLS"
case $* in
*"'ApiUrl'"*) echo "$API_URL" ;;
*"'AdminKeySecretArn'"*) echo the-secret ;;
*"'LogGroupName'"*) echo the-log ;;
*"get-secret-value --secret-id the-secret "*) echo "$KEY" ;;
"lambda get-account-settings "*) test "$QUOTA" != denied && echo "${QUOTA:-1000}" ;;
*"'DispatchConcurrency'"*) test -n "$DEPLOYED" && echo "$DEPLOYED" ;;
*"'DomainUrl'"*) echo "${DOMAIN_URL:-None}" ;;
*"'DomainTarget'"*) echo the-target ;;
"dynamodb describe-continuous-backups --table-name restored "*) echo "$RECOVERY" ;;
*) echo None ;;
esac`,
}

func TestDeploy(t *testing.T) {
	t.Parallel()
	s := deploy(t, nil)
	for _, function := range []string{"admin", "register", "route", "stream", "bridge"} {
		s.function(function)
	}
	for _, output := range []string{"ApiUrl", "AdminKeySecretArn", "LogGroupName"} {
		require.True(t, s.template.Get("Outputs."+output).Exists(), output)
	}
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		line := r.Method + " " + strings.TrimPrefix(r.URL.Path, "/prod")
		got := s.call("", line, "", "authorization", r.Header.Get("Authorization"))
		w.WriteHeader(got.status)
	}))
	defer gateway.Close()
	tools := t.TempDir()
	for name, script := range fakeTools {
		require.NoError(t, os.WriteFile(filepath.Join(tools, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	}
	deploy := func(settings string, arguments ...string) (stdout, stderr, calls string, err error) {
		notes := filepath.Join(t.TempDir(), "calls")
		command := exec.Command(root+"/scripts/deploy", arguments...)
		command.Env = []string{
			"PATH=" + tools + ":" + os.Getenv("PATH"),
			"CALLS=" + notes,
			"API_URL=" + gateway.URL + "/prod",
			"KEY=" + adminKey,
		}
		command.Env = append(command.Env, strings.Fields(settings)...)
		stdout, stderr, err = run(command)
		noted, _ := os.ReadFile(notes) // there is none if no tool was called
		return stdout, stderr, string(noted), err
	}

	stdout, stderr, calls, err := deploy("FAILING=",
		"--stack-name=shop", "--region", "eu-west-1", "--parameter-overrides", "SyncBudget=20")
	require.NoError(t, err, stderr)
	assert.Equal(t, fmt.Sprintf("export REACH_URL=%s/prod\nexport REACH_KEY=%s\n", gateway.URL, adminKey), stdout)
	assert.Contains(t, calls,
		"\nsam deploy --stack-name shop --parameter-overrides SyncBudget=20 --region eu-west-1\n")
	assert.Equal(t, 7, strings.Count(calls, "--region eu-west-1\n"))
	assert.NotContains(t, stderr+calls, adminKey)
	assert.NotContains(t, stderr, "warning")

	for _, tc := range []struct{ settings, overrides, warning string }{
		{"QUOTA=10", "", "allows 10 unreserved instances at once in this region, and the stack should have 500"},
		{"QUOTA=500", "", ""},
		{"QUOTA=500 DEPLOYED=300", "", "should have 700"},
		{"QUOTA=500 DEPLOYED=300", "SyncBudget=20 DispatchConcurrency=50", ""},
		{"QUOTA=1000", "ParameterKey=DispatchConcurrency,ParameterValue=1000", "should have 2100"},
		{"QUOTA=denied", "", "cannot read the Lambda concurrency quota"},
	} {
		// The script has warned by the time that sam asks, and never stops short of that.
		_, stderr, calls, _ = deploy("FAILING=deploy "+tc.settings, "--parameter-overrides", tc.overrides)
		assert.Contains(t, calls, "sam deploy", tc)
		assert.Equal(t, tc.warning != "", strings.Contains(stderr, "warning"), "%v: %s", tc, stderr)
		assert.Contains(t, stderr, tc.warning, tc)
	}

	stdout, stderr, calls, err = deploy("KEY=another")
	assert.Error(t, err)
	assert.Empty(t, stdout)
	assert.Contains(t, calls, "sam deploy --stack-name agent-reach\n", "samconfig.toml names the stack")
	assert.Contains(t, stderr, "/prod/agents answers 401, not 200; its log is the-log")

	_, _, calls, err = deploy("FAILING=build")
	assert.Error(t, err)
	assert.Equal(t, "sam build\n", calls)

	_, stderr, calls, err = deploy("RECOVERY=DISABLED", "--parameter-overrides", "RestoredTable=restored")
	assert.Error(t, err)
	assert.Contains(t, stderr, "run 'reach restore-table restored' first")
	assert.NotContains(t, calls, "sam")

	_, stderr, _, err = deploy("RECOVERY=ENABLED DOMAIN_URL=https://reach.example.com",
		"--parameter-overrides", "RestoredTable=restored")
	assert.NoError(t, err, stderr)
	assert.Contains(t, stderr, "It is also at https://reach.example.com, once that name points at the-target.")

	_, stderr, calls, err = deploy("FAILING=", "--guided")
	assert.Error(t, err)
	assert.Contains(t, stderr, "--guided could choose another stack")
	assert.Empty(t, calls)
}
