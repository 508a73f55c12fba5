package picker

import (
	"context"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
	"github.com/agent-reach/agent-reach/shared/internal/service/unrouted"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// refusedRequests gives the newest texts that got NO_ROUTE, left no task, and would still get it. Nothing else of such
// a request is kept, so each is replayed as a bare question.
func (r *Replayer) refusedRequests(ctx context.Context, now replayWorld, known []replayed) ([]replayed, error) {
	report, err := r.Unrouted.Report(ctx)
	if err != nil {
		return nil, err
	}
	// A request that was refused on a queue has a task as well as a phrase.
	hasTask := map[string]bool{}
	for _, request := range known {
		if request.from.unrouted() {
			hasTask[unrouted.Key(jsontext.Question(request.task.Request.Payload))] = true
		}
	}
	var refused []replayed
	for _, phrase := range report.Phrases[:min(len(report.Phrases), taskstore.SampleSize)] {
		if hasTask[unrouted.Key(phrase.Text)] {
			continue
		}
		t := &task.Task{Request: protocol.Envelope{
			MsgType: protocol.TypeRequest, Priority: protocol.PriorityNormal,
			Payload: jsontext.Raw(map[string]string{"question": phrase.Text}),
		}}
		from := now.destination(t)
		if now.err != nil {
			return nil, now.err
		}
		// The others went to the default target, and so have tasks, or have got a route since.
		if from.unrouted() {
			refused = append(refused, replayed{t, from})
		}
	}
	return refused, nil
}

func (d destination) unrouted() bool { return d.to == string(protocol.CodeNoRoute) }
