package adapter

import (
	"cmp"
	"context"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/a2amodel"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// signInGrace is how long a server has to end its stream after it has asked for a sign-in. If it does not, an A2A
// client's stream stays open too.
const signInGrace = time.Second

// a2aStream is one streamed call to an A2A server. It may take several connections, and makes only one task.
type a2aStream struct {
	*a2aCall
	task a2aTask
	// recalled is the task as it stood when a follow-up was sent.
	recalled *a2amodel.Task
	// accepted says that the server has shown its task in this call.
	accepted bool
	// resumed says that the first connection has ended, so a whole task repeats what the sender has had.
	resumed bool
	// result is the task as it stands, or the message with which the server has answered.
	result a2aResult
	answer answerText
	// lastProgress is the status message that was last passed on.
	lastProgress string
}

// stream sends a message and follows its task. Once the server has named that, a broken connection is no failure: at
// worst the result is still running, and the router polls.
func (c *a2aCall) stream(ctx context.Context) (a2aResult, error) {
	s := &a2aStream{
		a2aCall: c,
		result:  a2aResult{state: protocol.TaskRunning},
		answer:  answerText{stream: c.call.Stream},
	}
	if c.known.Task != "" {
		s.recall(ctx)
	}
	err := s.readFirst(ctx)
	s.resumed = true
	switch {
	case protocol.CodeOf(err) == protocol.CodeInvalidResponse:
		return a2aResult{}, err
	case !s.accepted && isUnsupported(err):
		return c.sendAndPoll(ctx) // The card promised more than the server does.
	case !s.accepted && s.running():
		return a2aResult{}, cmp.Or(err, endedEarly("a task or a message"))
	case isA2AError(err):
		err = s.settle(ctx, err)
	default:
		err = s.resume(ctx)
	}
	if err == nil && s.client != nil && s.accepted {
		s.completeHistory(ctx)
	}
	return s.result, err
}

func (s *a2aStream) running() bool { return s.result.state == protocol.TaskRunning }

// recall reads what a task made before its question. That is part of the answer, and many servers stream only what is
// new. If the task cannot be read, sending the message will show why.
func (s *a2aStream) recall(ctx context.Context) {
	before, err := s.getTask(ctx, s.known)
	if err != nil || before.said.Task == nil {
		return
	}
	t := before.said.Task
	t.SetStatus(a2amodel.Status{State: a2amodel.Working})
	t.History = append(t.History, s.message())
	s.task.apply(before.said.Event)
	s.recalled = t
}

// completeHistory gives an A2A client the task as the server has stored it, since no event tells the history.
func (s *a2aStream) completeHistory(ctx context.Context) {
	stored, err := s.getTask(ctx, s.result.remote)
	if err == nil && stored.said.Task != nil && stored.said.State() == s.result.said.State() {
		s.result.said.Task = stored.said.Task
	}
}

// readFirst sends the message, and takes events until the task stops running, or they end.
func (s *a2aStream) readFirst(ctx context.Context) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	grace := time.AfterFunc(signInGrace, hangUp)
	grace.Stop()
	defer grace.Stop()
	for event, err := range s.events(ctx, delivery.Work, s.service.streamMessage(s.params())) {
		grace.Stop()
		if err != nil && s.result.awaitsSignIn() {
			s.result.streamOpen = ctx.Err() != nil
			return nil
		}
		if err == nil {
			err = s.take(event)
		}
		if err == nil && s.client != nil && s.result.awaitsSignIn() {
			grace.Reset(signInGrace)
		} else if err != nil || !s.running() {
			return err
		}
	}
	return nil
}

// refresh asks for the task as it stands.
func (s *a2aStream) refresh(ctx context.Context) error {
	current, err := s.getTask(ctx, s.result.remote)
	if err != nil {
		return err
	}
	return s.take(current.said)
}

// settle gives the error that the server reported in the task's stream, unless the task has an outcome that says more.
// A server whose agent has crashed may show the task as working for ever.
func (s *a2aStream) settle(ctx context.Context, reported error) error {
	if s.refresh(ctx) != nil || s.running() {
		return reported
	}
	if s.result.state == protocol.TaskFailed && s.result.content.empty() {
		return reported
	}
	return nil
}

// resume follows the task after a break. It subscribes for as long as that works, and then polls.
func (s *a2aStream) resume(ctx context.Context) error {
	// A subscription of 0.3 need not say what was missed, and makes a server on the Python SDK store pieces twice.
	subscribes := !s.service.Legacy
	for pause := firstPause; s.running(); pause = min(2*pause, lastPause) {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
		var reported error
		if subscribes {
			subscribes, reported = s.subscribe(ctx)
		} else if s.refresh(ctx) != nil {
			break // The router polls from here on.
		}
		if reported != nil {
			return s.settle(ctx, reported)
		}
	}
	return nil
}

// subscribe reads one subscription, and says whether another is worth trying. A subscription must start with the whole
// task, or nobody can tell which pieces were missed. An error that the server reports after that is about the task.
func (s *a2aStream) subscribe(ctx context.Context) (worthAnother bool, reported error) {
	started := false
	for event, err := range s.events(ctx, delivery.Poll, s.service.subscribeToTask(s.result.remote.Task)) {
		if started && isA2AError(err) {
			return false, err
		}
		if err != nil {
			break
		}
		hasGap := !started && event.Task == nil || s.task.lacksStartOf(event.Event)
		if hasGap || s.take(event) != nil {
			return false, nil
		}
		started = true
		if !s.running() {
			break
		}
	}
	return started, nil
}
