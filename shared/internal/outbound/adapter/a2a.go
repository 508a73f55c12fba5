package adapter

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/agent-reach/agent-reach/shared/internal/core/a2amodel"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	// A message is sent without blocking, because a blocking send that timed out would never reveal the task's
	// id. The call then polls the task for defaultPollWindow, or for half of its remaining time if that is less.
	defaultPollWindow     = 5 * time.Second
	firstPause, lastPause = 10 * time.Millisecond, 500 * time.Millisecond
)

// a2aFormat talks to A2A servers.
type a2aFormat struct {
	*httpSender
	services   *lru.Cache[string, *a2aService]
	now        func() time.Time
	pollWindow time.Duration
}

// a2aRemote holds the A2A server's own ids for a task. It travels as JSON in delivery.Reply.Remote.
type a2aRemote struct {
	Task    string `json:"task,omitempty"`
	Context string `json:"context,omitempty"`
	// Asked identifies the last question that was passed on to the sender. A server keeps showing a question
	// for a while after it was answered, and it must not be asked twice.
	Asked string `json:"asked,omitempty"`
	// SignIn says that the question was for authentication, which the server may get in another way.
	SignIn bool `json:"sign_in,omitempty"`
}

// readRemote gives no ids for what another format wrote, before the agent registered again.
func readRemote(text string) (remote a2aRemote) {
	if json.Unmarshal([]byte(text), &remote) != nil {
		return a2aRemote{}
	}
	return remote
}

func newA2A(w *httpSender) *a2aFormat {
	services, _ := lru.New[string, *a2aService](protocol.MaxAgents) // fails only for a size below one
	return &a2aFormat{httpSender: w, services: services, now: time.Now, pollWindow: defaultPollWindow}
}

// a2aCall is one call to a server, at one address. It may take several requests.
type a2aCall struct {
	*a2aFormat
	call    delivery.Call
	service a2aService
	// known is what earlier calls have said about the task.
	known a2aRemote
	// client is the sender's own request, if the sender speaks A2A too. It then gets the server's own answer.
	client *a2amodel.Request
	// activated are the extensions that the server has named in this call.
	activated []string
}

func (f *a2aFormat) call(ctx context.Context, call delivery.Call) (delivery.Reply, error) {
	c := &a2aCall{a2aFormat: f, call: call, known: readRemote(call.Remote)}
	if call.Remote == "" {
		c.known.Context = readRemote(call.Conversation.Remote).Context // A new task goes on in the last turn's context.
	}
	switch {
	case call.Purpose == delivery.Probe:
		return delivery.Reply{}, f.probeByGet(ctx, call, cardURLs(call.Agent.Endpoint)...)
	case call.Purpose == delivery.Notify, call.Purpose == delivery.Cancel && c.known.Task == "":
		return delivery.Reply{}, nil
	case call.Purpose == delivery.Poll && c.known.Task == "":
		return delivery.Reply{}, invalidReply("the agent gave no task id to ask after")
	}
	if request, carried := a2amodel.RequestOf(call.Envelope); carried {
		c.client = &request
	}
	var err error
	if c.service, err = f.serviceOf(ctx, call); err != nil {
		return delivery.Reply{}, err
	}
	result, err := c.atFirstAddress(ctx)
	switch {
	case call.Purpose == delivery.Cancel && protocol.CodeOf(err) == protocol.CodeExecutionFailed:
		return delivery.Reply{}, nil // The task has ended or is forgotten, and asking again would not change that.
	case err != nil:
		f.services.Remove(serviceKey(call.Agent)) // The agent may have moved.
		return c.failure(result, err)
	case call.Purpose == delivery.Cancel, call.Purpose == delivery.Poll && result.askedBefore:
		return delivery.Reply{}, nil
	}
	return c.reply(result)
}

// atFirstAddress makes the call at the first of the service's addresses at which there is a server, and remembers that.
// If there is none, it gives the first one's failure.
func (c *a2aCall) atFirstAddress(ctx context.Context) (a2aResult, error) {
	result, firstErr := c.exchange(ctx)
	if !isAbsent(firstErr) {
		return result, firstErr
	}
	for _, address := range c.service.otherURLs {
		c.service.url = address
		result, err := c.exchange(ctx)
		if err == nil {
			c.services.Add(serviceKey(c.call.Agent), new(c.service))
		}
		if !isAbsent(err) {
			return result, err
		}
	}
	return a2aResult{}, firstErr
}

func (c *a2aCall) exchange(ctx context.Context) (a2aResult, error) {
	switch c.call.Purpose {
	case delivery.Cancel:
		return c.ask(ctx, delivery.Cancel, c.service.cancelTask(c.known.Task), c.known)
	case delivery.Poll:
		return c.getTask(ctx, c.known)
	default:
		return c.deliver(ctx)
	}
}

// deliver sends a message, and follows its task for as long as the call should.
func (c *a2aCall) deliver(ctx context.Context) (a2aResult, error) {
	send := c.sendAndPoll
	if c.call.Stream != nil && c.service.streams {
		send = c.stream
	}
	result, err := send(ctx)
	if err != nil && c.known.SignIn && ctx.Err() == nil {
		// The sender says that it has signed in, but the server knew that already and has ended the task.
		if ended, err := c.getTask(ctx, c.known); err == nil && ended.state.Terminal() {
			return ended, nil
		}
	}
	return result, err
}

func (c *a2aCall) sendAndPoll(ctx context.Context) (a2aResult, error) {
	send := c.service.sendMessage(c.params())
	send.echoed = true // A quick server answers with the finished task, whose history holds the message.
	result, err := c.ask(ctx, delivery.Work, send, c.known)
	if err != nil || c.client != nil && c.client.ReturnImmediately {
		return result, err
	}
	return c.poll(ctx, result), nil
}

// poll polls a working task for a short while, so that a quick task ends within one call. It ignores a
// failure: the server has the task, and the router will poll again.
func (c *a2aCall) poll(ctx context.Context, result a2aResult) a2aResult {
	window := c.pollWindow
	if deadline, ok := ctx.Deadline(); ok {
		window = min(window, time.Until(deadline)/2)
	}
	ctx, cancel := context.WithTimeout(ctx, window)
	defer cancel()
	for pause := firstPause; result.state == protocol.TaskRunning; pause = min(2*pause, lastPause) {
		select {
		case <-ctx.Done():
			return result
		case <-time.After(pause):
		}
		next, err := c.getTask(ctx, result.remote)
		if err != nil {
			return result
		}
		result = next
	}
	return result
}

// getTask does without the task's history if the reply is too large with it, as it may be after a large file.
func (c *a2aCall) getTask(ctx context.Context, known a2aRemote) (a2aResult, error) {
	result, err := c.ask(ctx, delivery.Poll, c.service.getTask(known.Task, nil), known)
	if protocol.CodeOf(err) == protocol.CodeInvalidResponse {
		return c.ask(ctx, delivery.Poll, c.service.getTask(known.Task, new(0)), known)
	}
	return result, err
}

// ask sends one request to the server and reads the task or message in its response.
func (c *a2aCall) ask(ctx context.Context, purpose delivery.Purpose, r request, known a2aRemote) (a2aResult, error) {
	got, err := c.send(ctx, c.callFor(purpose), r)
	if err != nil {
		return a2aResult{}, err
	}
	c.noteExtensions(got.header)
	if err := cmp.Or(asA2AError(got.refusal(), got), got.requireJSON()); err != nil {
		return a2aResult{}, err
	}
	said, err := c.service.read(string(got.body))
	if err != nil {
		return a2aResult{}, err
	}
	if len(got.body) > protocol.MaxEnvelopeBytes && !fitsWithoutHistory(said.Task) {
		return a2aResult{}, replyTooLarge()
	}
	return resultOf(said, known)
}

func fitsWithoutHistory(t *a2amodel.Task) bool {
	if t == nil {
		return false
	}
	bare := *t
	bare.History = nil
	return len(jsontext.Raw(bare)) <= protocol.MaxEnvelopeBytes
}
