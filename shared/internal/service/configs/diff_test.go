package configs

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/store"
)

const withSecrets = `
router: {embeddings: {endpoint: "https://e.example?key=hush1", headers: {Key: hush2}}}
auth: {issuers: [{name: corp, issuer: "https://id.example", audience: reach, client_secret: hush3}]}
agents:
  - {id: a, endpoint: "https://a.example?hush4", health_url: "https://a.example?k=hush5", headers: {x-key: hush6}}
  - {id: b, endpoint: "https://b.example", headers: {x-key: hush7}}
policies: [{name: held, match: {agent: a}, effect: approve, notify: "https://chat.example?key=hush8"}]`

func replaceWithText(t *testing.T, text string) Change {
	t.Helper()
	cfg, _, err := config.Parse([]byte(text))
	require.NoError(t, err)
	return Change{Edit: replaceWith(cfg)}
}

func TestADiffNamesAChangedSecretWithoutItsValue(t *testing.T) {
	changedLines := regexp.MustCompile(`(?m)^[-+][^-+].*$`)
	for secret, place := range map[string]string{
		"hush1": "router.embeddings: endpoint query",
		"hush2": "router.embeddings: header Key",
		"hush3": "issuer corp: client_secret",
		"hush4": "agent a: endpoint query",
		"hush5": "agent a: health_url query",
		"hush6": "agent a: header x-key",
		"hush7": "agent b: header x-key",
		"hush8": "policy held: notify query",
	} {
		s := setup().instance()
		apply(t, s, replaceWithText(t, withSecrets))
		change := replaceWithText(t, strings.Replace(withSecrets, secret, "hush-new", 1))
		trial := change
		trial.DryRun = true

		diffs := []string{apply(t, s, trial).Diff, apply(t, s, change).Diff}
		diffs = append(diffs, apply(t, s, s.Rollback(t.Context(), 1, "ops")).Diff)
		history, err := s.Versions(t.Context(), "", 2)
		require.NoError(t, err)
		for _, diff := range append(diffs, history.Versions[0].Diff, history.Versions[1].Diff) {
			require.Equal(t, []string{"+# secret changed: " + place}, changedLines.FindAllString(diff, -1))
			require.NotContains(t, diff, "hush")
		}
	}
}

func TestSecretsThatStayMakeNoDiff(t *testing.T) {
	s := setup().instance()
	apply(t, s, replaceWithText(t, withSecrets))
	require.Empty(t, apply(t, s, replaceWithText(t, withSecrets)).Diff)
	listed := config.RedactWithQueries(current(t, s).Config)
	require.Empty(t, apply(t, s, Change{Edit: replaceWith(listed)}).Diff)
}

func TestTheHistoryHidesAQueryThatTheFirstReleaseStored(t *testing.T) {
	f := setup()
	s := f.instance()
	stored := entry{Version: 1, ID: "old"}
	require.NoError(t, store.Save(t.Context(), f, store.Record{Key: entryKey(1)}, stored))
	const diff = "+    endpoint: https://a.example?key=hush\n"
	require.NoError(t, store.Save(t.Context(), f, store.Record{Key: stored.diffKey()}, diff))

	history, err := s.Versions(t.Context(), "", 0)
	require.NoError(t, err)
	require.Equal(t, "+    endpoint: https://a.example?key=[redacted]\n", history.Versions[0].Diff)
}
