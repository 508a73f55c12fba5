//go:build aws

package stack

import (
	"bytes"
	"cmp"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/test/proxytest"
	"github.com/agent-reach/agent-reach/shared/internal/test/stacktest"
)

// awsCall is a request to AWS, as IAM sees it.
type awsCall struct {
	action, resource string
	body             gjson.Result
}

// cloud stands between one instance and moto. It notes each call, refuses what the function's role
// does not allow, and itself answers for the services that moto lacks.
type cloud struct {
	stack    *stack
	function string
	grants   []stacktest.Grant
	// away names an action that fails for now.
	away atomic.Value

	mu    sync.Mutex
	calls []awsCall
}

// during gives the calls that were made while do ran.
func (c *cloud) during(do func()) []awsCall {
	before := len(c.made())
	do()
	return c.made()[before:]
}

func (c *cloud) made() []awsCall {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.calls)
}

func actions(calls []awsCall) (names []string) {
	for _, call := range calls {
		names = append(names, call.action)
	}
	slices.Sort(names)
	return names
}

func (c *cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	call := identify(r, gjson.ParseBytes(body))
	c.mu.Lock()
	c.calls = append(c.calls, call)
	c.mu.Unlock()

	switch {
	case !slices.ContainsFunc(c.grants, func(g stacktest.Grant) bool { return g.Covers(call.action, call.resource) }):
		c.stack.t.Errorf("the role of %s does not allow %s on %s", c.function, call.action, call.resource)
		http.Error(w, `{"__type":"AccessDeniedException"}`, http.StatusForbidden)
	case c.away.Load() == call.action:
		http.Error(w, `{"__type":"InternalServerError"}`, http.StatusInternalServerError)
	case call.action == "lambda:InvokeFunction":
		fmt.Fprint(w, `{"payload":{"answer":"from a function","intent":"order_status","score":1}}`)
	case call.action == "bedrock:InvokeModel":
		fmt.Fprintf(w, `{"embedding":[1,0.%d]}`, crc32.ChecksumIEEE(body))
	case call.action == "execute-api:ManageConnections":
		fmt.Fprintf(&c.stack.frames, "%s\n", bytes.TrimSpace(body))
	default:
		moto, _ := url.Parse(c.stack.Endpoint)
		proxytest.New(moto).ServeHTTP(w, r)
	}
}

// identify goes by the service that the request is signed for.
func identify(r *http.Request, body gjson.Result) awsCall {
	scope, _, _ := strings.Cut(r.Header.Get("Authorization"), "/aws4_request")
	_, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	service, resource := path.Base(scope), r.URL.Path
	switch service {
	case "dynamodb":
		table := cmp.Or(body.Get("TableName").Str, body.Get("RequestItems.@keys.0").Str)
		if resource = stacktest.ARN(service, "table/"+table); body.Get("IndexName").Exists() {
			resource += "/index/" + body.Get("IndexName").Str
		}
	case "sqs":
		resource = stacktest.ARN(service, path.Base(body.Get("QueueUrl").Str))
	case "secretsmanager":
		resource = body.Get("SecretId").Str
	case "s3":
		operation, resource = r.Method[:1]+strings.ToLower(r.Method[1:])+"Object", "arn:aws:s3:::"+resource[1:]
		if r.Method == http.MethodHead {
			operation = "GetObject"
		}
		if r.URL.Query().Has("list-type") {
			operation, resource = "ListBucket", strings.TrimSuffix(resource, "/")
		}
	case "lambda":
		operation, resource = "InvokeFunction", path.Base(path.Dir(resource))
	case "bedrock":
		operation = "InvokeModel"
		resource = "arn:aws:bedrock:" + stacktest.Region + "::foundation-model/" + path.Base(path.Dir(resource))
	case "execute-api":
		operation = "ManageConnections"
		resource = stacktest.ARN(service, stacktest.SocketAPI+strings.Replace(resource, "/@", "/"+r.Method+"/@", 1))
	}
	return awsCall{service + ":" + operation, resource, body}
}
