package a2a_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/agent-reach/agent-reach/shared/app/serve"
	"github.com/agent-reach/agent-reach/shared/internal/test/inboundtest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestAServersCardKeepsItsOwnFieldsButNotItsAddressOrSecurity(t *testing.T) {
	const own = `"name":"Travel Agent","description":"Books trips","version":"2.1.0",
		"provider":{"organization":"Trips","url":"https://trips.test"},"documentationUrl":"https://trips.test/docs",
		"defaultInputModes":["image/png"],"defaultOutputModes":["application/pdf"],
		"skills":[{"id":"book a trip","name":"Booking","description":"Books","tags":["travel"],"examples":["to Rome"],
		"inputModes":["text/plain"],"outputModes":["text/html"]}]`
	const extensions = `[{"uri":"https://ext.test/a","required":true,"params":{"n":1}}]`
	server := listen(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, `{%s,"url":"http://%s/rpc","iconUrl":"http://%[2]s/icon.png",
			"capabilities":{"extensions":%s},"securitySchemes":{"theirs":{"type":"mutualTLS"}},
			"security":[{"theirs":[]}],"signatures":[{"protected":"theirs","signature":"theirs"}]}`,
			own, r.Host, extensions)
	})
	r := inboundtest.Start(t, serve.Options{})
	registerA2A(t, r, "travel", server)
	key := r.Key(t, "app")
	for _, version := range []string{"1.0", "0.3"} {
		card := r.Do(t, key, "GET /a2a/travel"+cardPath, "", "A2A-Version", version)
		const fields = "{name,description,version,provider,documentationUrl," +
			"defaultInputModes,defaultOutputModes,skills}"
		assert.JSONEq(t, "{"+own+"}", card.Get(fields).Raw)
		assert.JSONEq(t, extensions, card.Get("capabilities.extensions").Raw)
		assert.NotContains(t, card.Body, server+"/")
		assert.NotContains(t, card.Body, "theirs")
	}
	madeUp := r.Do(t, "", "GET /a2a/nobody"+cardPath, "").Body
	assert.Equal(t, strings.ReplaceAll(madeUp, "nobody", "travel"), r.Do(t, "", "GET /a2a/travel"+cardPath, "").Body)
}

func TestACardIsSentAgainOnlyIfItHasChanged(t *testing.T) {
	r, _ := start(t, serve.Options{})
	const request = "GET /a2a" + cardPath
	first := r.Do(t, admin, request, "")
	tag := first.Header.Get("ETag")
	assert.Contains(t, first.Header.Get("Cache-Control"), "private")
	assert.Equal(t, http.StatusNotModified, r.Do(t, admin, request, "", "If-None-Match", tag).Status)
	assert.Equal(t, http.StatusOK, r.Do(t, "", request, "", "If-None-Match", tag).Status)
	r.Agent(t, protocol.Registration{ID: "press", Capabilities: []string{"news"}})
	assert.Equal(t, http.StatusOK, r.Do(t, admin, request, "", "If-None-Match", tag).Status)
}
