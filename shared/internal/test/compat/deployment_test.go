//go:build aws

package compat

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/test/awstest"
	"github.com/agent-reach/agent-reach/shared/internal/test/proxytest"
)

// deployment is a stack's functions with what AWS puts around them: the gateways, the event source
// mappings and the schedule.
type deployment struct {
	*awstest.Stack
	t       *testing.T
	sqs     *sqs.Client
	gateway string
	// queues holds each queue's URL by its name in a fixture.
	queues map[string]string
	// api runs the functions behind the gateways, and workers the others.
	api, workers *fleet
	triggers     sync.WaitGroup
}

func deploy(t *testing.T, agents *agents) *deployment {
	require.NoError(t, buildFunctions())
	d := &deployment{Stack: awstest.NewStack(t), t: t, queues: map[string]string{}}
	d.sqs = sqs.NewFromConfig(d.Config)
	for name, queueURL := range d.Queues {
		d.queues[string(name)] = queueURL
	}
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	environment := d.environment(d.serveAWS(agents))
	d.api = newFleet(environment, log)
	d.workers = newFleet(environment, log)
	gateway := httptest.NewServer(d)
	d.gateway = gateway.URL

	t.Cleanup(func() {
		d.killWorkers()
		d.api.kill()
		gateway.Close()
		require.NoError(t, log.Close())
		if t.Failed() {
			t.Logf("the functions logged:\n%s", readFile(t, log.Name()))
		}
	})
	return d
}

// serveAWS gives one endpoint for all services. It stands in for those that moto lacks.
func (d *deployment) serveAWS(agents *agents) string {
	moto, err := url.Parse(d.Endpoint)
	require.NoError(d.t, err)
	proxy := proxytest.New(moto)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }

	mux := http.NewServeMux()
	mux.Handle("/", proxy)
	mux.Handle("/model/", agents)
	mux.HandleFunc("/prod/@connections/", func(http.ResponseWriter, *http.Request) {})
	server := httptest.NewServer(mux)
	d.t.Cleanup(server.Close)
	return server.URL
}

// environment holds the variables that template.yaml gives the functions.
func (d *deployment) environment(endpoint string) []string {
	environment := append(awsEnvironment(endpoint),
		"REACH_STACK=compat",
		"REACH_TABLE="+d.Table,
		"REACH_BUCKET="+d.Bucket,
		"REACH_ADMIN_SECRET="+d.AdminSecret,
		"REACH_SOCKET_URL="+strings.Replace(endpoint, "http", "ws", 1)+"/prod",
		"REACH_SYNC_BUDGET=27",
		"REACH_ALLOW_LOOPBACK=true",
	)
	variables := map[string]string{requestQueue: "REQUEST", priorityQueue: "PRIORITY", eventQueue: "EVENT"}
	for name, variable := range variables {
		environment = append(environment,
			"REACH_"+variable+"_QUEUE="+d.queues[name],
			"REACH_"+variable+"_DLQ="+d.queues[name+deadSuffix],
		)
	}
	return environment
}

// The names of the queues.
const (
	requestQueue  = "requests"
	priorityQueue = "priority"
	eventQueue    = "events"
	deadSuffix    = "-dead"
)

func (d *deployment) url() string { return d.gateway }

// ServeHTTP stands in for the REST API.
func (d *deployment) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	request := events.APIGatewayProxyRequest{
		HTTPMethod:                      r.Method,
		Path:                            r.URL.Path,
		MultiValueHeaders:               r.Header,
		MultiValueQueryStringParameters: r.URL.Query(),
		Body:                            string(body),
		RequestContext:                  events.APIGatewayProxyRequestContext{Stage: "prod", DomainName: r.Host},
	}
	var response events.APIGatewayProxyResponse
	if err := d.api.invoke(functionFor(r.URL.Path), request, &response); err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	w.WriteHeader(response.StatusCode)
	_, _ = io.WriteString(w, response.Body)
}

func functionFor(path string) string {
	first, _, _ := strings.Cut(path[1:], "/")
	switch first {
	case "register", "heartbeat", "agents":
		return "register"
	case "route", "tasks", "events", "explain", "traces", "conversations":
		return "route"
	case "a2a":
		return "bridge"
	default:
		return "admin"
	}
}

// connectionID names the one WebSocket connection. The gateway holds it, so it outlives an upgrade.
const connectionID = "L0SM9cOFvHcCIhw="

func (d *deployment) connect(t *testing.T, token string) {
	event := events.APIGatewayWebsocketProxyRequest{Headers: map[string]string{"Authorization": "Bearer " + token}}
	d.socketEvent(t, "CONNECT", event)
}

func (d *deployment) sendFrame(t *testing.T, _, frame string) {
	d.socketEvent(t, "MESSAGE", events.APIGatewayWebsocketProxyRequest{Body: frame})
}

func (d *deployment) socketEvent(t *testing.T, eventType string, event events.APIGatewayWebsocketProxyRequest) {
	event.RequestContext.EventType = eventType
	event.RequestContext.ConnectionID = connectionID
	var response events.APIGatewayProxyResponse
	require.NoError(t, d.api.invoke("socket", event, &response))
	require.Equal(t, http.StatusOK, response.StatusCode, response.Body)
}

// repeat runs a trigger until the workers are killed. Any error before then fails the test.
func (d *deployment) repeat(interval time.Duration, trigger func() error) {
	d.triggers.Go(func() {
		for {
			d.failOn(trigger())
			select {
			case <-time.After(interval):
			case <-d.workers.alive.Done():
				return
			}
		}
	})
}

func (d *deployment) failOn(err error) {
	if err != nil && d.workers.alive.Err() == nil {
		d.t.Error(err)
	}
}

func (d *deployment) startSweeps() {
	d.repeat(5*time.Second, func() error { return d.workers.invoke("sweep", struct{}{}, new(any)) })
}

// startConsumers gives each queue message to its function. While recording, many calls hang, so each
// message gets an instance. Otherwise one instance takes a queue's messages in turn.
func (d *deployment) startConsumers() {
	consumers := map[string]string{requestQueue: "dispatch", priorityQueue: "dispatch", eventQueue: "ingest"}
	for queue, function := range consumers {
		d.repeat(100*time.Millisecond, func() error {
			messages, err := d.receive(queue)
			for _, message := range messages {
				if recording() {
					d.triggers.Go(func() { d.failOn(d.consume(queue, function, message)) })
				} else {
					d.failOn(d.consume(queue, function, message))
				}
			}
			return err
		})
	}
}

func (d *deployment) receive(queue string) ([]sqstypes.Message, error) {
	received, err := d.sqs.ReceiveMessage(context.Background(), &sqs.ReceiveMessageInput{
		QueueUrl:                    new(d.queues[queue]),
		MaxNumberOfMessages:         10,
		MessageSystemAttributeNames: []sqstypes.MessageSystemAttributeName{sqstypes.MessageSystemAttributeNameAll},
	})
	if err != nil {
		return nil, err
	}
	return received.Messages, nil
}

// consume deletes a message that its function has handled. One whose function was killed goes back at once.
func (d *deployment) consume(queue, function string, message sqstypes.Message) error {
	queueURL := d.queues[queue]
	batch := events.SQSEvent{Records: []events.SQSMessage{{
		MessageId:      *message.MessageId,
		ReceiptHandle:  *message.ReceiptHandle,
		Body:           *message.Body,
		Attributes:     message.Attributes,
		EventSourceARN: "arn:aws:sqs:us-east-1:123456789012:" + path.Base(queueURL),
	}}}
	var response events.SQSEventResponse
	if err := d.workers.invoke(function, batch, &response); err != nil {
		d.failOn(err)
		release := &sqs.ChangeMessageVisibilityInput{QueueUrl: &queueURL, ReceiptHandle: message.ReceiptHandle}
		_, err = d.sqs.ChangeMessageVisibility(context.Background(), release)
		return err
	}
	if len(response.BatchItemFailures) > 0 {
		d.t.Errorf("%s could not handle the message %s", function, *message.Body)
		return nil
	}
	deletion := &sqs.DeleteMessageInput{QueueUrl: &queueURL, ReceiptHandle: message.ReceiptHandle}
	_, err := d.sqs.DeleteMessage(context.Background(), deletion)
	return err
}

// killWorkers ends the consumers and the sweep in the middle of their work. The APIs go on.
func (d *deployment) killWorkers() {
	d.workers.kill()
	d.triggers.Wait()
}

// produce puts a message on a queue.
func (d *deployment) produce(t *testing.T, queue, body string) {
	_, err := d.sqs.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: new(d.queues[queue]), MessageBody: &body})
	require.NoError(t, err)
}
