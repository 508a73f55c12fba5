//go:build aws

package stack

import (
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/aws/aws-lambda-go/events"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/test/oidctest"
	"github.com/agent-reach/agent-reach/shared/internal/test/stacktest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	domain      = "reach.example.com"
	certificate = "arn:aws:acm:us-east-1:123456789012:certificate/0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0"
	hostedZone  = "Z0123456789ABCDEFGHIJ"
)

func TestADomainIsSetWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, certificate, zone string
		accepted                bool
		resources               []string
	}{
		{accepted: true},
		{domain, certificate, "", true, []string{"Domain", "DomainMapping"}},
		{domain, certificate, hostedZone, true, []string{"Domain", "DomainMapping", "DomainRecord"}},
		{name: domain},
		{name: domain, zone: hostedZone},
		{certificate: certificate},
		{certificate: certificate, zone: hostedZone},
		{zone: hostedZone},
	} {
		values := map[string]string{"DomainName": c.name, "CertificateArn": c.certificate, "HostedZoneId": c.zone}
		tp := stacktest.LoadTemplate(t, values)
		accepted := true
		for _, assertion := range tp.Get("Rules.DomainWithCertificate.Assertions.#.Assert").Array() {
			accepted = accepted && tp.Holds(assertion)
		}
		require.Equal(t, c.accepted, accepted, values)
		for name, value := range values {
			assert.Regexp(t, "^(?:"+tp.Get("Parameters."+name+".AllowedPattern").Str+")$", value)
		}
		var made []string
		for _, id := range []string{"Domain", "DomainMapping", "DomainRecord"} {
			if accepted && tp.Holds(tp.Get("Conditions."+tp.Get("Resources."+id+".Condition").Str)) {
				made = append(made, id)
			}
		}
		assert.Equal(t, c.resources, made, values)
	}
}

func TestADomainMapsItsRootToTheStage(t *testing.T) {
	t.Parallel()
	tp := stacktest.LoadTemplate(t, map[string]string{"DomainName": domain})
	mapping := tp.Properties("DomainMapping")
	assert.False(t, mapping.Get("BasePath").Exists())
	assert.Equal(t, tp.OfType("AWS::ApiGateway::Stage"), tp.Texts(mapping.Get("Stage")))
	assert.Equal(t, "https://"+domain, tp.Text(tp.Get("Outputs.DomainUrl.Value")))
	isName := regexp.MustCompile("^(?:" + tp.Get("Parameters.DomainName.AllowedPattern").Str + ")$")
	for _, typed := range []string{"https://" + domain, domain + "/", domain + ".", "Reach.Example.com", "reach"} {
		assert.NotRegexp(t, isName, typed)
	}
}

// callAtDomain is call under a custom domain, where neither of the event's paths has the stage.
func (s *stack) callAtDomain(key, line, body string) reply {
	function, atStage := s.request(key, line, body)
	var event events.APIGatewayProxyRequest
	require.NoError(s.t, json.Unmarshal(atStage, &event))
	event.Headers["host"], event.RequestContext.DomainName, event.RequestContext.Path = domain, domain, event.Path
	event.PathParameters = map[string]string{}
	parts := strings.Split(strings.TrimSuffix(event.Path, "/"), "/")
	for i, part := range strings.Split(event.Resource, "/") {
		switch part {
		case "{id}":
			event.PathParameters["id"] = parts[i]
		case "{proxy+}":
			event.PathParameters["proxy"] = strings.Join(parts[i:], "/")
		}
	}
	return replyOf(s.function(function).invoke(jsontext.Raw(event)))
}

func TestEveryAddressUnderADomainLacksTheStage(t *testing.T) {
	t.Parallel()
	const base, metadata = "https://" + domain, "/.well-known/oauth-protected-resource"
	s, issuer := deploy(t, map[string]string{"DomainName": domain, "CertificateArn": certificate}), oidctest.Start(t)
	s.must(adminKey, "PUT /config", string(jsontext.Raw(protocol.Config{
		Auth:   protocol.AuthConfig{Issuers: []protocol.Issuer{issuer.Config()}},
		Agents: []protocol.Registration{{ID: "desk", Endpoint: s.serveAgent(always(`"done"`)).url}},
	})))
	location := func(got reply) string { return got.header.Get("Location.0").Str }

	assert.Equal(t, "/console/", location(replyOf(s.sample("admin-domain"))))
	assert.Equal(t, "/console/", location(s.callAtDomain("", "GET /", "")))
	assert.Contains(t, s.callAtDomain("", "GET /console/", "").header.Get("Content-Type.0").Str, "text/html")
	assert.Equal(t, base, s.callAtDomain("", "GET /openapi.json", "").Get("servers.0.url").Str)
	assert.Equal(t, http.StatusNotFound, s.callAtDomain("", "GET /prod/healthz", "").status)

	accepted := s.callAtDomain(adminKey, "POST /tasks", `{"receiver":"desk","payload":1}`)
	require.Equal(t, "/tasks/"+accepted.Get("task_id").Str, location(accepted))
	assert.Equal(t, http.StatusOK, s.callAtDomain(adminKey, "GET "+location(accepted), "").status)
	assert.Equal(t, http.StatusOK, s.callAtDomain(adminKey, "POST "+location(accepted)+"/cancel", "").status)

	for path, address := range map[string]string{"": "/a2a", "/a2a": "/a2a", "/a2a/desk": "/a2a/desk"} {
		card := s.callAtDomain(adminKey, "GET "+path+"/.well-known/agent-card.json", "")
		assert.Contains(t, card.Raw, `"`+base+address+`"`)
		assert.NotContains(t, card.Raw, "/prod")
	}

	challenge := s.callAtDomain("", "POST /mcp", "{}").header.Get("Www-Authenticate.0").Str
	assert.Equal(t, `Bearer resource_metadata="`+base+metadata+`/mcp"`, challenge)
	assert.Equal(t, base+"/mcp", s.callAtDomain("", "GET "+metadata+"/mcp", "").Get("resource").Str)
	redeem := func(redirect string) string {
		request := protocol.TokenRequest{RedirectURI: redirect}
		return s.callAtDomain("", "POST /auth/token", string(jsontext.Raw(request))).Raw
	}
	assert.Contains(t, redeem(base+"/prod/console/"), "redirect_uri must be "+base+"/console/")
	assert.NotContains(t, redeem(base+"/console/"), "redirect_uri must be")

	socket := s.callAtDomain(adminKey, "POST /register", `{"id":"listener","format":"websocket"}`).Get("socket_url").Str
	assert.Equal(t, s.template.Text(s.template.Get("Outputs.SocketUrl.Value")), socket, "sockets keep their address")
}
