package stacktest

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/aws/aws-lambda-go/events"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/test/lambdatest"
)

// APIHost is the REST API's address in every event.
const APIHost = "a1b2c3d4e5.execute-api.us-east-1.amazonaws.com"

// Event makes the event that API Gateway would of a line such as "GET /tasks?limit=1", under /prod. It also names the
// function that the template sends it to.
func (tp Template) Event(line, body string, headers map[string]string) (function string, event []byte) {
	method, target, _ := strings.Cut(line, " ")
	path, query, _ := strings.Cut(target, "?")
	resource, function := tp.GatewayRoute(path)
	request := events.APIGatewayProxyRequest{
		Resource: resource, Path: path, HTTPMethod: method, Body: body, Headers: map[string]string{"host": APIHost},
		RequestContext: events.APIGatewayProxyRequestContext{Stage: "prod", Path: "/prod" + path, DomainName: APIHost},
	}
	maps.Copy(request.Headers, headers)
	request.MultiValueQueryStringParameters, _ = url.ParseQuery(query)
	return function, jsontext.Raw(request)
}

// EventOf is Event for a request whose stage has been taken off.
func (tp Template) EventOf(r *http.Request) (function string, event []byte) {
	body, _ := io.ReadAll(r.Body)
	headers := map[string]string{}
	for name := range r.Header {
		headers[strings.ToLower(name)] = r.Header.Get(name)
	}
	return tp.Event(r.Method+" "+r.URL.RequestURI(), string(body), headers)
}

// PassOn answers a request with what its function uploads. The route's integration says which form of response the
// gateway expects, and it does not look at what it got.
func (tp Template) PassOn(w http.ResponseWriter, r *http.Request, upload *lambdatest.Response) error {
	if resource, _ := tp.GatewayRoute(r.URL.EscapedPath()); tp.Streams(resource) {
		return passStream(w, upload)
	}
	return passWhole(w, upload)
}

// passStream reads on after its caller has left, since Lambda does not tell a function of that.
func passStream(w http.ResponseWriter, upload *lambdatest.Response) error {
	if upload.ContentType != lambdatest.StreamedType {
		return fmt.Errorf("a streamed route got a response of the type %q", upload.ContentType)
	}
	body := bufio.NewReader(upload)
	prelude, err := lambdatest.ReadPrelude(body)
	if err != nil {
		return err
	}
	maps.Copy(w.Header(), prelude.MultiValueHeaders)
	w.WriteHeader(prelude.StatusCode)
	for part := make([]byte, 4096); err == nil; {
		_ = http.NewResponseController(w).Flush()
		var n int
		n, err = body.Read(part)
		_, _ = w.Write(part[:n])
	}
	return nil
}

func passWhole(w http.ResponseWriter, upload io.Reader) error {
	whole, err := io.ReadAll(upload)
	if err != nil {
		return err
	}
	var answer events.APIGatewayProxyResponse
	if json.Unmarshal(whole, &answer) != nil || answer.StatusCode == 0 {
		return fmt.Errorf("a buffered route got the response %q", whole)
	}
	maps.Copy(w.Header(), answer.MultiValueHeaders)
	w.WriteHeader(answer.StatusCode)
	_, _ = io.WriteString(w, answer.Body)
	return nil
}
