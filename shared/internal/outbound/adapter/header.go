package adapter

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

var (
	headerName = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")
	// transportHeaders describe the connection, so an agent's own headers cannot set them.
	transportHeaders = map[string]bool{
		"Accept-Encoding": true, "Connection": true, "Content-Length": true, "Expect": true,
		"Te": true, "Transfer-Encoding": true, "Upgrade": true,
	}
	userAgent       = []string{"agent-reach/" + protocol.Version}
	applicationJSON = []string{"application/json"}
)

func checkHeaders(headers map[string]string) error {
	for name, value := range headers {
		if !headerName.MatchString(name) {
			return protocol.Errorf(protocol.CodeInvalidParams,
				"headers: a name is empty, or holds a space, colon or other character that HTTP forbids")
		}
		if strings.ContainsFunc(strings.TrimSpace(value), unicode.IsControl) {
			return protocol.Errorf(protocol.CodeInvalidParams,
				"headers: the value of %s holds a line break or control character", name)
		}
	}
	return nil
}

// callHeader returns the headers of an HTTP call: the agent's credentials, the signature and the trace.
func callHeader(call delivery.Call, r request) (http.Header, error) {
	header := make(http.Header)
	header["User-Agent"] = userAgent
	if r.body != nil {
		header["Content-Type"] = applicationJSON
	}
	// An A2A card may point anywhere; credentials go only where the registration itself points.
	if r.url == call.Agent.Endpoint || r.url == call.Agent.HealthURL || sameOrigin(r.url, call.Agent.Endpoint) {
		for name, value := range call.Agent.Headers {
			name = http.CanonicalHeaderKey(name)
			if !transportHeaders[name] {
				header[name] = []string{strings.TrimSpace(value)}
			}
		}
		if err := sign(header, call, r.body, time.Now()); err != nil {
			return nil, err
		}
	}
	for _, optional := range [...]struct{ name, value string }{
		{"X-Amzn-Trace-Id", call.TraceHeader}, {"Traceparent", call.TraceParent}, {"A2a-Version", r.a2aVersion},
		{"X-Conversation-Id", call.Conversation.ID}, {"X-On-Behalf-Of", userHeader(call)},
	} {
		if optional.value != "" {
			header[optional.name] = []string{optional.value}
		}
	}
	return header, nil
}

// userHeader names the end user to an agent whose body has no place for that. A model's vendor is not told. Groups are
// left out, since they can outgrow what servers allow for headers.
func userHeader(call delivery.Call) string {
	formats := []protocol.Format{protocol.FormatPlain, protocol.FormatReAct, protocol.FormatMCP}
	if !slices.Contains(formats, call.Agent.Format) {
		return ""
	}
	user, found := call.Envelope.OnBehalfOf()
	if !found {
		return ""
	}
	fields := url.Values{"id": {user.ID}}
	if user.Issuer != "" {
		fields.Set("issuer", user.Issuer)
	}
	return fields.Encode()
}

// sign adds a Standard Webhooks signature. That standard's library, with which the tests verify it, would copy the
// body twice.
func sign(header http.Header, call delivery.Call, body []byte, now time.Time) error {
	if len(call.Secrets) == 0 {
		return nil
	}
	id, timestamp := webhookID(call.Envelope), strconv.FormatInt(now.Unix(), 10)
	signatures := make([]string, len(call.Secrets))
	for i, secret := range call.Secrets {
		key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
		if err != nil || len(key) == 0 {
			return routerFailure(true, "the agent's signing secret cannot be read; rotate it")
		}
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(id + "." + timestamp + "."))
		mac.Write(body)
		signatures[i] = "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
	}
	header["Webhook-Id"] = []string{id}
	header["Webhook-Timestamp"] = []string{timestamp}
	header["Webhook-Signature"] = []string{strings.Join(signatures, " ")}
	return nil
}

// webhookID stays the same across retries. A msg_id alone would not do: two senders may choose the
// same one, and a receiver that deduplicates would drop the second.
func webhookID(e protocol.Envelope) string {
	sum := sha256.Sum256([]byte(e.TaskID + "\x00" + e.Sender + "\x00" + e.MsgID + "\x00" + string(e.MsgType)))
	return "msg_" + hex.EncodeToString(sum[:16])
}

func sameOrigin(a, b string) bool {
	return origin(a) != "" && origin(a) == origin(b)
}

func origin(raw string) string {
	u, err := url.Parse(raw)
	if err != nil {
		return ""
	}
	defaultPort := ":80"
	if u.Scheme == "https" {
		defaultPort = ":443"
	}
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), defaultPort)
}
