// Package awscall implements the adapter's ports to Lambda and to API Gateway's WebSocket
// connections. Each is a single signed request, so neither service's SDK is linked.
package awscall

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// client sends signed requests to one AWS service. It reads no credentials and opens no connection before
// the first request.
type client struct {
	service string // the name under which requests are signed
	config  aws.Config
	signer  *v4.Signer
}

func newClient(service string, config aws.Config) client {
	if config.HTTPClient == nil {
		config.HTTPClient = awshttp.NewBuildableClient()
	}
	return client{service, config, v4.NewSigner()}
}

func (c client) send(
	ctx context.Context, method, region, url string, header http.Header, body []byte,
) (*http.Response, error) {
	noCredentials := protocol.Errorf(protocol.CodeStoreUnavailable, "the router has no AWS credentials")
	if c.config.Credentials == nil {
		return nil, noCredentials
	}
	credentials, err := c.config.Credentials.Retrieve(ctx)
	if err != nil {
		return nil, noCredentials
	}
	req, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header = header
	req.GetBody = nil // without it the transport cannot send a body twice
	sum := sha256.Sum256(body)
	digest := hex.EncodeToString(sum[:])
	if err := c.signer.SignHTTP(ctx, credentials, req, digest, c.service, region, time.Now()); err != nil {
		return nil, err
	}
	return c.config.HTTPClient.Do(req)
}

// endpointOverride returns the endpoint that the AWS configuration sets for one service or for all, or "".
func (c client) endpointOverride(ctx context.Context, sdkID string) string {
	type perService interface {
		GetServiceBaseEndpoint(ctx context.Context, sdkID string) (string, bool, error)
	}
	for _, source := range c.config.ConfigSources {
		if source, ok := source.(perService); ok {
			endpoint, found, err := source.GetServiceBaseEndpoint(ctx, sdkID)
			if found && err == nil {
				return strings.TrimRight(endpoint, "/")
			}
		}
	}
	return strings.TrimRight(aws.ToString(c.config.BaseEndpoint), "/")
}
