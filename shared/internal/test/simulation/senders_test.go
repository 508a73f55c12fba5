package simulation

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

type way int

const (
	byRoute way = iota
	byTasks
	byQueue
)

// job is one request of the workload, and what its sender learned.
type job struct {
	request protocol.Envelope
	way     way
	// cancelAfter is zero for a request that is left to finish.
	cancelAfter time.Duration

	acknowledged bool
	// inline is the outcome, if the sender got it as the answer to its call.
	inline *protocol.Envelope
}

func (j *job) taskID() string { return task.ID(j.request.Sender, j.request.MsgID) }

func newJob(number int, source *rand.Rand) *job {
	receivers := []string{
		"role:work", "role:work", "twin_a", "capped", "reporter", "reporter",
		"refunds", "asker", "dispatcher", "flapping", "",
	}
	j := &job{way: way(source.IntN(3)), request: protocol.Envelope{
		MsgID: fmt.Sprint("m", number), CorrelationID: fmt.Sprint("c", number), Sender: "customer",
		Receiver: receivers[source.IntN(len(receivers))], Payload: json.RawMessage(`{"question":"?"}`),
	}}
	switch source.IntN(3) {
	case 0:
		j.request.Sender = "planner"
	case 1:
		j.request.ReplyTo = "http://sim/hook"
	}
	switch j.request.Receiver {
	case "":
		j.request.Intent = "survey"
	case "flapping":
		j.way = max(j.way, byTasks) // a waiting caller would be refused while it is down
	}
	if source.IntN(10) == 0 {
		j.request.Priority = protocol.PriorityHigh
	}
	if source.IntN(25) == 0 && j.way != byQueue {
		j.cancelAfter = time.Duration(1+source.IntN(800)) * time.Millisecond
	}
	return j
}

// insist calls one instance after another until one answers, as a client with retries would.
func (s *sim) insist(call func(*instance) error) error {
	for {
		in := s.anyInstance()
		err := call(in)
		if !in.crashed() && (err == nil || protocol.CodeOf(err) != "") {
			return err
		}
		if !s.pause(time.Second) {
			return s.ctx.Err()
		}
	}
}

func (s *sim) run(j *job) {
	j.acknowledged = s.send(j, j.request) == nil
	if j.cancelAfter > 0 && s.pause(j.cancelAfter) {
		_ = s.insist(func(in *instance) error {
			return in.cancel(s.ctx, j.taskID()) // CONFLICT, if it lost the race
		})
	} else if j.request.Receiver == "asker" {
		s.answerQuestion(j)
	}
}

func (s *sim) send(j *job, request protocol.Envelope) error {
	if j.way == byQueue {
		return s.queue.Send(s.ctx, queue.Requests, queue.Message{Body: jsontext.Raw(request)})
	}
	var answer protocol.Envelope
	var pending bool
	err := s.insist(func(in *instance) (err error) {
		if j.way == byRoute {
			answer, pending, err = in.route(s.ctx, request)
		} else {
			err = in.submit(s.ctx, request)
		}
		return err
	})
	if err == nil && j.way == byRoute && !pending && isOutcome(answer) {
		j.inline = &answer
	}
	return err
}

func (s *sim) answerQuestion(j *job) {
	var seen protocol.Task
	for seen.Status != protocol.TaskInputRequired {
		if seen.Status.Terminal() || !s.pause(3*time.Second) {
			return
		}
		seen, _ = s.anyInstance().task(s.ctx, j.taskID())
	}
	answer := j.request
	answer.MsgID, answer.TaskID, answer.Payload = answer.MsgID+"-answer", j.taskID(), followUp
	_ = s.send(j, answer) // the checks notice if it was refused
}
