package httpapi

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func FuzzABulkFilterDropsNoField(f *testing.F) {
	f.Add(`{"filter":{"agent":"shop","status":"FAILED","open":"true","since":"2026-03-01"},"dry_run":true}`)
	f.Add(`{"filter":{"sender":"a&b=c","root":true,"until":"2026-03-01T09:00:00+02:00","cursor":""}}`)
	f.Add(`{"filter":{"open":true,"agent":" "}}`)
	f.Add(`{"filter":{"open":true,"until":"0001-01-01"}}`)
	f.Fuzz(func(t *testing.T, body string) {
		request, err := readBulkRequest(&http.Request{URL: &url.URL{}, Body: io.NopCloser(strings.NewReader(body))})
		if err != nil {
			require.Contains(t, []int{400, 413}, protocol.CodeOf(err).HTTPStatus(), err)
			return
		}
		var given struct{ Filter map[string]any }
		_ = json.Unmarshal([]byte(body), &given) // An empty body has no fields.
		kept := gjson.ParseBytes(jsontext.Raw(request.Filter))
		for name, value := range given.Filter {
			isOn, err := strconv.ParseBool(strings.ToLower(strings.TrimSpace(fmt.Sprint(value))))
			isOff := err == nil && !isOn && (name == "open" || name == "root")
			require.True(t, kept.Get(name).Exists() || value == nil || isOff || name == "cursor", name)
		}
	})
}
