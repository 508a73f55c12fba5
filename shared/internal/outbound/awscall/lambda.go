package awscall

import (
	"context"
	"encoding/base64"
	"net/http"
	"net/url"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/adapter"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// maxClientContext is Lambda's limit, after base64.
const maxClientContext = 3583

// Lambda invokes functions, each in the region that its ARN names.
type Lambda struct{ client client }

var _ adapter.LambdaInvoker = (*Lambda)(nil)

// NewLambda makes a Lambda without using the network.
func NewLambda(config aws.Config) *Lambda { return &Lambda{newClient("lambda", config)} }

// Invoke implements adapter.LambdaInvoker.
func (l *Lambda) Invoke(ctx context.Context, in adapter.Invocation) (*http.Response, error) {
	function, err := arn.Parse(in.ARN)
	if err != nil {
		return nil, protocol.Errorf(protocol.CodeEndpointForbidden, "the endpoint is not a function ARN")
	}
	header := http.Header{"Content-Type": {"application/json"}, "X-Amz-Invocation-Type": {"RequestResponse"}}
	if in.TraceHeader != "" {
		header.Set("X-Amzn-Trace-Id", in.TraceHeader)
	}
	if len(in.Custom) > 0 {
		clientContext := jsontext.Raw(map[string]map[string]string{"custom": in.Custom})
		encoded := base64.StdEncoding.EncodeToString(clientContext)
		if len(encoded) > maxClientContext {
			return nil, protocol.Errorf(protocol.CodeTooLarge,
				"the agent's headers are over Lambda's limit of %d bytes for a client context", maxClientContext)
		}
		header.Set("X-Amz-Client-Context", encoded)
	}
	endpoint := l.client.endpointOverride(ctx, "Lambda")
	if endpoint == "" {
		endpoint = "https://lambda." + function.Region + ".amazonaws.com"
		if function.Partition == "aws-cn" {
			endpoint += ".cn"
		}
	}
	address := endpoint + "/2015-03-31/functions/" + url.QueryEscape(in.ARN) + "/invocations"
	return l.client.send(ctx, http.MethodPost, function.Region, address, header, in.Payload)
}
