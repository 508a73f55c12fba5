package otlp

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// Settings say whether to export. The SDK reads the same variables again, and more, from the process's environment.
type Settings struct {
	// On is set if a variable names a receiver, and none turns exporting off.
	On bool
	// Fault names every variable that is wrong.
	Fault error
}

// ReadSettings reads the standard OTEL_* variables.
func ReadSettings(getenv func(string) string) Settings {
	env := environment(getenv)
	_, endpoint := env.option("ENDPOINT")
	if endpoint == "" || env.is("OTEL_SDK_DISABLED", "true") || env.is("OTEL_TRACES_EXPORTER", "none") {
		return Settings{}
	}
	fault := errors.Join(env.checkEndpoint(), env.checkProtocol(), env.checkHeaders(), env.checkTimeout())
	return Settings{On: true, Fault: fault}
}

type environment func(name string) string

func (env environment) is(name, value string) bool {
	return strings.EqualFold(strings.TrimSpace(env(name)), value)
}

// option gives the variable that decides an option of the exporter, and its value. The one for traces wins.
func (env environment) option(suffix string) (name, value string) {
	for _, name = range []string{"OTEL_EXPORTER_OTLP_TRACES_" + suffix, "OTEL_EXPORTER_OTLP_" + suffix} {
		if value = strings.TrimSpace(env(name)); value != "" {
			break
		}
	}
	return name, value
}

// checkEndpoint refuses what the SDK would pass over, to send to localhost or without the password. The message does
// not quote the value, which may hold a secret.
func (env environment) checkEndpoint() error {
	name, value := env.option("ENDPOINT")
	endpoint, err := url.Parse(value)
	switch {
	case err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https":
		return fmt.Errorf("%s must be a URL such as http://localhost:4318", name)
	case endpoint.User != nil || endpoint.RawQuery != "":
		return fmt.Errorf("%s must have no user and no query; credentials go in OTEL_EXPORTER_OTLP_HEADERS", name)
	}
	return nil
}

// checkProtocol refuses gRPC, in whose place the SDK would silently speak HTTP.
func (env environment) checkProtocol() error {
	name, value := env.option("PROTOCOL")
	if value != "" && value != "http/protobuf" && value != "http/json" {
		const format = "%s must be http/protobuf or http/json, not %q; a collector takes those on port 4318"
		return fmt.Errorf(format, name, value)
	}
	return nil
}

func (env environment) checkHeaders() error {
	name, value := env.option("HEADERS")
	for pair := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ',' }) {
		header, text, found := strings.Cut(pair, "=")
		text, err := url.PathUnescape(text)
		if !found || err != nil || !httpguts.ValidHeaderFieldName(strings.TrimSpace(header)) {
			return fmt.Errorf("%s must have the form name=value,name=value, with %%25 for a percent sign", name)
		}
		if !httpguts.ValidHeaderFieldValue(strings.TrimSpace(text)) {
			return fmt.Errorf("%s has a line break or another control character, which no header can carry", name)
		}
	}
	return nil
}

func (env environment) checkTimeout() error {
	name, value := env.option("TIMEOUT")
	if milliseconds, err := strconv.Atoi(value); value != "" && (err != nil || milliseconds < 0) {
		return fmt.Errorf("%s must be a number of milliseconds, not %q", name, value)
	}
	return nil
}
