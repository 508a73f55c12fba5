package protocol_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// spellings maps envelopes as they may come to how they go out.
var spellings = map[string]string{
	`{"payload":null}`:                                           `{"payload":null}`,
	"\uFEFF {\r\n\"payload\" : 1 }\n":                            `{"payload":1}`,
	`{"protocol_version":1.0,"payload":1}`:                       `{"protocol_version":"1.0","payload":1}`,
	`{"protocol_version":"1.9","payload":1}`:                     `{"protocol_version":"1.9","payload":1}`,
	`{"sender":null,"context":null,"metadata":null,"payload":1}`: `{"payload":1}`,
	`{"allow_tools":false,"timeout":0.5,"payload":1}`:            `{"allow_tools":false,"timeout":0.5,"payload":1}`,
	`{"x":[1.0],"Sender":"other","payload":1}`:                   `{"sender":"other","payload":1,"x":[1.0]}`,
	`{"metadata":{"note":1.0},"payload":1}`:                      `{"payload":1,"metadata":{"note":1.0}}`,

	`{"payload":{"b":9007199254740993,"a":1.10,"c":"<&>"}}`:   `{"payload":{"b":9007199254740993,"a":1.10,"c":"<&>"}}`,
	`{"msg_type":" Query ","priority":"HIGH","payload":1}`:    `{"msg_type":"request","priority":"high","payload":1}`,
	`{"timestamp":"2026-03-01T08:00:00+0000","payload":1}`:    `{"timestamp":"2026-03-01T08:00:00Z","payload":1}`,
	`{"timeout":"1m 30s","payload":1}`:                        `{"timeout":90,"payload":1}`,
	`{"timestamp":"2026-03-01 08:00:00.5+08:00","payload":1}`: `{"timestamp":"2026-03-01T00:00:00.5Z","payload":1}`,

	`{"metadata":{"intent":"a","attempt":"x","note":1},"payload":1}`: `{"payload":1,` +
		`"metadata":{"intent":"a","note":1}}`,
}

// faults maps bad envelopes to what the refusal must name.
var faults = map[string]string{
	``:                                    "not valid JSON",
	`{"payload":1} {}`:                    "at byte 15",
	`"text"`:                              "JSON object",
	`null`:                                "payload is missing",
	"{\"payload\":\"\xff\"}":              "UTF-8",
	`{"payload":1,"msg_id":7}`:            "msg_id must be a string",
	`{"payload":1,"sender":"a\u001b[2J"}`: "sender must be printable",
	`{"payload":1,"receiver":"role:"}`:    "names no capability",
	`{"payload":1,"sender":"a","SENDER":"b"}`:               "sender is given twice",
	`{"payload":1,"labels":["a"]}`:                          "labels must be",
	`{"payload":1,"allow_tools":"no"}`:                      "allow_tools must be",
	`{"payload":1,"timeout":"5x"}`:                          "timeout must be",
	`{"payload":1,"timeout":1e300}`:                         "timeout must be between",
	`{"payload":1,"context":"text"}`:                        "context must be an object",
	`{"payload":1,"metadata":[]}`:                           "metadata must be",
	`{"payload":1,"metadata":{"intent":1}}`:                 "metadata.intent must be",
	`{"payload":1,"timestamp":"2026-03-01T08:00:00"}`:       "offset",
	`{"payload":1,"timestamp":"9999-12-31T23:59:59-08:00"}`: "timestamp",
}

func encoded(t *testing.T, e protocol.Envelope) string {
	t.Helper()
	text, err := e.MarshalJSON()
	require.NoError(t, err)
	return string(text)
}

func TestEnvelopesAreReadLooselyAndWrittenOneWay(t *testing.T) {
	for in, out := range spellings {
		e, err := protocol.ParseEnvelope([]byte(in))
		require.NoError(t, err, in)
		assert.Equal(t, out, encoded(t, e))
	}
}

func TestARefusalNamesItsCause(t *testing.T) {
	for in, cause := range faults {
		_, err := protocol.ParseEnvelope([]byte(in))
		assert.Equal(t, protocol.CodeInvalidEnvelope, protocol.CodeOf(err), in)
		assert.ErrorContains(t, err, cause, in)
	}
}

func TestAnotherMajorVersionExplainsAnyOtherFault(t *testing.T) {
	for _, version := range []string{`"2.0"`, `2`, `"10.1"`, `"0.9"`} {
		_, err := protocol.ParseEnvelope([]byte(`{"protocol_version":` + version + `,"sender":{}}`))
		assert.Equal(t, protocol.CodeUnsupportedVersion, protocol.CodeOf(err), version)
	}
}

func TestOnlyRealBracketsCountAsNesting(t *testing.T) {
	for payload, want := range map[string]protocol.Code{
		`"\"` + strings.Repeat("[", 500) + `"`:                             "",
		`[` + strings.Repeat("[],", 500) + `[]]`:                           "",
		`["\\",` + strings.Repeat("[", 99) + strings.Repeat("]", 99) + `]`: protocol.CodeInvalidEnvelope,
		`"` + strings.Repeat("a", protocol.MaxEnvelopeBytes) + `"`:         protocol.CodeTooLarge,
	} {
		_, err := protocol.ParseEnvelope([]byte(`{"payload":` + payload + `}`))
		assert.Equal(t, want, protocol.CodeOf(err), "%.20s", payload)
	}
}

func FuzzParseEnvelope(f *testing.F) {
	for _, corpus := range []map[string]string{spellings, faults} {
		for seed := range corpus {
			f.Add([]byte(seed))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		e, err := protocol.ParseEnvelope(data)
		if err != nil {
			require.Contains(t, []int{400, 413}, protocol.CodeOf(err).HTTPStatus())
			return
		}
		written := encoded(t, e)
		again, err := protocol.ParseEnvelope([]byte(written))
		require.NoError(t, err, written)
		require.Equal(t, written, encoded(t, again), "a second hop changes nothing")

		failure := e.Failure()
		require.NotEmpty(t, failure.Code)
		require.NotEmpty(t, failure.Message)
		require.True(t, json.Valid(failure.Envelope().Payload))
	})
}
