package a2amodel

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// requestField is the name under which a Request is kept in an envelope's Extra.
const requestField = "a2a_request"

// Request is an A2A client's request as it travels in an envelope, beside the payload that was made of it. Only an
// agent of the a2a format gets it. It is stored with its task, so its JSON names never change.
type Request struct {
	Message             Message  `json:"message"`
	Metadata            Metadata `json:"metadata,omitempty"`
	AcceptedOutputModes []string `json:"accepted_output_modes,omitempty"`
	ReturnImmediately   bool     `json:"return_immediately,omitempty"`
	// Extensions are those that the client has asked for in its header.
	Extensions []string `json:"extensions,omitempty"`
	// References are the tasks that the message refers to, as the server knows them.
	References []Reference `json:"references,omitempty"`
}

// Reference pairs one of the router's tasks with the task that the server has made for it.
type Reference struct {
	TaskID   string `json:"task_id"`
	ServerID string `json:"server_id"`
}

// Fields gives the Extra of an envelope that carries the request.
func (r Request) Fields() map[string]json.RawMessage {
	return map[string]json.RawMessage{requestField: jsontext.Raw(r)}
}

// RequestOf gives the request that an envelope carries. It reports false if there is none, or if the field has another
// shape.
func RequestOf(e protocol.Envelope) (Request, bool) {
	var request Request
	if !CarriesRequest(e) || json.Unmarshal(e.Extra[requestField], &request) != nil {
		return Request{}, false
	}
	return request, true
}

// CarriesRequest reports whether an envelope goes from an A2A client to an A2A server.
func CarriesRequest(e protocol.Envelope) bool {
	return gjson.GetBytes(e.Extra[requestField], "message.messageId").Exists()
}

// Without gives a copy of the envelope that carries no request. A field of another shape stays.
func Without(e protocol.Envelope) protocol.Envelope {
	if CarriesRequest(e) {
		e.Extra = maps.Clone(e.Extra)
		delete(e.Extra, requestField)
	}
	return e
}

// Says reports whether a payload is the one that was made of the request. After a follow-up that came by another way
// in, it is not.
func (r Request) Says(payload json.RawMessage) bool {
	return same(RequestPayload(r.Message.Parts), payload)
}

// RouterKeys are the keys that the router adds to the metadata of a message for a server.
var RouterKeys = []string{"trace_id", "correlation_id", "intent", "allow_tools", "context"}

// relayMark begins the part of a messageId that a router has derived.
const relayMark = "relayed_msg_"

// RelayedID is a messageId for a server. The digest makes it unique across senders, since the server sees only the
// router. The client's own id goes before that, if there is one and the whole is short enough for another router.
func RelayedID(clientID, digest string) string {
	id := relayMark + digest
	if clientID == "" || len(clientID)+1+len(id) > protocol.MaxIDBytes {
		return id
	}
	return clientID + "." + id
}

// ClientID undoes RelayedID. It reports false for an id that no router has derived.
func ClientID(id string) (clientID string, relayed bool) {
	if clientID, _, found := strings.Cut(id, "."+relayMark); found {
		return clientID, true
	}
	return id, strings.HasPrefix(id, relayMark)
}

// ReadExtensions gives the URIs in the values of an A2A-Extensions header. It drops what could be no URI.
func ReadExtensions(values ...string) (uris []string) {
	isSeparator := func(r rune) bool { return r == ',' || r == ' ' || r == '\t' }
	isUnfit := func(r rune) bool { return r < ' ' || r > '~' }
	for _, uri := range strings.FieldsFunc(strings.Join(values, ","), isSeparator) {
		if !strings.ContainsFunc(uri, isUnfit) {
			uris = append(uris, uri)
		}
	}
	return uris
}

// The header that names extensions, in 1.0 and in 0.3.
const (
	extensionsHeader       = "A2A-Extensions"
	legacyExtensionsHeader = "X-A2A-Extensions"
)

// ExtensionsIn gives the extensions that a request or a response names, given the Values method of its header.
func ExtensionsIn(values func(name string) []string) []string {
	return ReadExtensions(slices.Concat(values(extensionsHeader), values(legacyExtensionsHeader))...)
}

// ExtensionsHeader is the dialect's name for the header that names extensions.
func (d Dialect) ExtensionsHeader() string {
	if d.Legacy {
		return legacyExtensionsHeader
	}
	return extensionsHeader
}
