package compat

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
)

// agents is one server for everything that the router calls. The first part of a path names the receiver.
//
// While the release runs, many receivers hold their task up, each in its own way. After the upgrade
// they answer.
type agents struct {
	url string

	mu    sync.Mutex
	calls map[string][]call
}

type call struct {
	header http.Header
	body   gjson.Result
}

func startAgents(t *testing.T) *agents {
	a := &agents{calls: map[string][]call{}}
	server := httptest.NewServer(a)
	t.Cleanup(server.Close)
	a.url = server.URL
	return a
}

// callsTo gives the calls that a receiver has had, without probes.
func (a *agents) callsTo(name string) []call {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.calls[name]
}

func (a *agents) bodies(name string) []gjson.Result {
	var bodies []gjson.Result
	for _, c := range a.callsTo(name) {
		bodies = append(bodies, c.body)
	}
	return bodies
}

func (a *agents) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name, _, _ := strings.Cut(r.URL.Path[1:], "/")
	text, _ := io.ReadAll(r.Body)
	body := gjson.ParseBytes(text)
	w.Header().Set("Content-Type", "application/json")
	if r.Method == http.MethodGet {
		fmt.Fprintf(w, a2aCard, a.url+"/"+name)
		return
	}
	if body.Get("intent").Str == "ping" {
		fmt.Fprint(w, `{"payload":{}}`)
		return
	}
	a.mu.Lock()
	a.calls[name] = append(a.calls[name], call{r.Header, body})
	a.mu.Unlock()

	switch {
	case name == "model":
		answerAsBedrock(w, body)
	case name == "a2a-server":
		answerAsA2AServer(w, body)
	case recording():
		answerRelease(w, r, name, body)
	default:
		answer(w, name, body)
	}
}

// answerRelease leaves tasks in the states that the fixtures are to hold.
func answerRelease(w http.ResponseWriter, r *http.Request, name string, envelope gjson.Result) {
	switch {
	case strings.HasPrefix(name, "slow"), envelope.Get("intent").Str == "cancel":
		<-r.Context().Done()
	case strings.HasPrefix(name, "away"):
		w.Header().Set("Retry-After", fmt.Sprint(longestWait.Seconds()))
		w.WriteHeader(http.StatusServiceUnavailable)
	case strings.HasPrefix(name, "refusing"):
		w.WriteHeader(http.StatusBadRequest)
	case strings.HasPrefix(name, "worker"):
		fmt.Fprint(w, `{"payload":{"status":"accepted"}}`)
	case name == "asker":
		fmt.Fprint(w, `{"payload":{"status":"input_required","question":"Which one?"}}`)
	case name == "unsure":
		fmt.Fprint(w, `{"payload":{"answer":"Perhaps.","confidence":0.2}}`)
	default:
		answer(w, name, envelope)
	}
}

// answer says who got which payload. The broken agents fail instead, and so does the classifier,
// which leaves a text to the stored models.
func answer(w http.ResponseWriter, name string, envelope gjson.Result) {
	if strings.HasSuffix(name, "broken") || name == "slow-classifier" {
		fmt.Fprint(w, `{"msg_type":"error","payload":{"error_code":"OUT_OF_STOCK","error_message":"None left."}}`)
		return
	}
	fmt.Fprintf(w, `{"payload":%s}`, echo(name, envelope.Get("payload").Raw))
}

// echo is the payload with which an agent answers another.
func echo(agent, payload string) string {
	if payload == "" {
		payload = "null"
	}
	return fmt.Sprintf(`{"by":%q,"got":%s}`, agent, payload)
}

// answerAsBedrock embeds texts about parcels apart from all others, and fails on those that say "unembedded".
func answerAsBedrock(w http.ResponseWriter, request gjson.Result) {
	text := request.Get("inputText").Str
	switch {
	case strings.Contains(text, "unembedded"):
		w.WriteHeader(http.StatusBadRequest)
	case strings.Contains(text, "parcel"), strings.Contains(text, "shipment"):
		fmt.Fprint(w, `{"embedding":[1,0]}`)
	default:
		fmt.Fprint(w, `{"embedding":[0,1]}`)
	}
}

const a2aCard = `{"name":"a2a-server","protocolVersion":"0.3.0","url":%q,"preferredTransport":"JSONRPC","skills":[]}`

// answerAsA2AServer has one task, which is complete after the upgrade.
func answerAsA2AServer(w http.ResponseWriter, request gjson.Result) {
	state := `"status":{"state":"completed"},"artifacts":[{"artifactId":"a","parts":[{"kind":"text","text":"Done."}]}]`
	if recording() {
		state = `"status":{"state":"working"}`
	}
	const response = `{"jsonrpc":"2.0","id":%s,"result":{"kind":"task","id":"remote-1","contextId":"c",%s}}`
	fmt.Fprintf(w, response, request.Get("id").Raw, state)
}
