package otlp

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/http/httpguts"
)

func FuzzSettingsThatPassMakeARequest(f *testing.F) {
	f.Add("http://collector.test:4318/base", "authorization=Bearer%20a, team = b")
	f.Add("https://ann:secret@collector.test", "secret")
	f.Add("http://collector.test", "authorization=Basic%20wrapped%0Abase64")
	f.Fuzz(func(t *testing.T, endpoint, headers string) {
		env := map[string]string{"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "OTEL_EXPORTER_OTLP_HEADERS": headers}
		settings := ReadSettings(func(name string) string { return env[name] })
		if settings.Fault != nil {
			require.NotContains(t, settings.Fault.Error(), "secret")
		}
		if !settings.On || settings.Fault != nil {
			return
		}
		request, err := http.NewRequest(http.MethodPost, strings.TrimSpace(endpoint), nil)
		require.NoError(t, err)
		require.NotEmpty(t, request.URL.Host)
		for pair := range strings.SplitSeq(headers, ",") {
			_, escaped, _ := strings.Cut(pair, "=")
			value, err := url.PathUnescape(escaped)
			require.NoError(t, err)
			require.True(t, httpguts.ValidHeaderFieldValue(strings.TrimSpace(value)), "%q cannot be sent", value)
		}
	})
}
