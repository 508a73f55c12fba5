package a2a

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/a2atask"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/httpapi"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func (c *call) GetTask(ctx context.Context, req *a2a.GetTaskRequest) (*a2a.Task, error) {
	if err := checkHistoryLength(req.HistoryLength); err != nil {
		return nil, err
	}
	t, err := c.task(ctx, req.ID)
	if err != nil {
		return nil, err
	}
	return show(t, req.HistoryLength), nil
}

func (c *call) CancelTask(ctx context.Context, req *a2a.CancelTaskRequest) (*a2a.Task, error) {
	t, err := c.task(ctx, req.ID)
	if err == nil {
		t, err = c.api.Intake.Cancel(ctx, c.by, t.TaskID)
	}
	if protocol.CodeOf(err) == protocol.CodeConflict {
		return nil, a2a.NewError(a2a.ErrTaskNotCancelable, err.Error())
	}
	if err != nil {
		return nil, err
	}
	return show(t, nil), nil
}

// The A2A specification sets these page sizes.
const defaultPage, maxPage = 50, 100

func (c *call) ListTasks(ctx context.Context, req *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	if err := c.checkListing(req); err != nil {
		return nil, err
	}
	filter := taskstore.Filter{Agent: c.agent, CorrelationID: req.ContextID, Cursor: req.PageToken}
	filter.Limit = cmp.Or(req.PageSize, defaultPage)
	page := &a2a.ListTasksResponse{Tasks: []*a2a.Task{}, PageSize: filter.Limit}
	if statuses := a2atask.Statuses(string(req.Status)); len(statuses) == 1 {
		filter.Status = statuses[0] // "working" covers three statuses, so listed filters for it.
	}
	list, err := c.api.Query.List(ctx, c.by, filter)
	if err != nil {
		return nil, err
	}
	bytesLeft := httpapi.MaxPageBytes
	for i, summary := range list.Tasks {
		shown, err := c.listed(ctx, summary, req)
		if err != nil {
			return nil, err
		}
		if shown == nil {
			continue
		}
		bytesLeft -= len(jsontext.Raw(shown))
		if bytesLeft < 0 && len(page.Tasks) > 0 {
			filter.Limit = i // List again, to get a cursor that starts at this task.
			list, err = c.api.Query.List(ctx, c.by, filter)
			if err != nil {
				return nil, err
			}
			break
		}
		page.Tasks = append(page.Tasks, shown)
	}
	page.TotalSize, page.NextPageToken = len(page.Tasks), list.Next
	return page, nil
}

// listed is a task as a list shows it, or nil if the request filters it out.
func (c *call) listed(ctx context.Context, t protocol.Task, req *a2a.ListTasksRequest) (_ *a2a.Task, err error) {
	status, anyState := a2atask.Of(t).Status, req.Status.String() == a2a.TaskStateUnspecified.String()
	tooOld := req.StatusTimestampAfter != nil && status.Timestamp.Before(*req.StatusTimestampAfter)
	if tooOld || !anyState && status.State != string(req.Status) {
		return nil, nil
	}
	history := cmp.Or(req.HistoryLength, new(0))
	if req.IncludeArtifacts || *history > 0 {
		t, err = c.api.Query.Task(ctx, c.by, t.TaskID, 0)
		if protocol.CodeOf(err) == protocol.CodeTaskNotFound {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
	}
	shown := show(t, history)
	if !req.IncludeArtifacts {
		shown.Artifacts = nil
	}
	return shown, nil
}

func (c *call) checkListing(req *a2a.ListTasksRequest) error {
	// The SDK reads a state that it does not know as no filter at all.
	given := cmp.Or(c.query.Get("status"), gjson.GetBytes(c.body, "params.status").Str)
	unfiltered := a2a.TaskStateFromString(string(req.Status)) == a2a.TaskStateUnspecified
	if unfiltered && given != "" && given != a2a.TaskStateUnspecified.String() {
		return httpapi.Invalid("status %.40q must be a task state, such as %s", given, a2a.TaskStateWorking)
	}
	err := cmp.Or(httpapi.CheckParam("contextId", req.ContextID), httpapi.CheckParam("pageToken", req.PageToken))
	if err != nil {
		return err
	}
	if req.PageSize < 0 || req.PageSize > maxPage {
		return httpapi.Invalid("pageSize must be between 1 and %d", maxPage)
	}
	return checkHistoryLength(req.HistoryLength)
}

func checkHistoryLength(length *int) error {
	if length != nil && *length < 0 {
		return httpapi.Invalid("historyLength must not be negative")
	}
	return nil
}

// show gives a task in the SDK's types, with the last messages of its history, or all of them.
func show(t protocol.Task, historyLength *int) *a2a.Task {
	view, history := a2atask.Of(t), a2atask.History(t)
	shown := &a2a.Task{
		ID: a2a.TaskID(view.ID), ContextID: view.ContextID,
		Status: a2a.TaskStatus{State: a2a.TaskState(view.Status.State), Timestamp: &view.Status.Timestamp},
	}
	for key, value := range view.Metadata {
		shown.SetMeta(key, value)
	}
	message := func(m a2atask.Message) *a2a.Message {
		role, parts := a2a.MessageRole(m.Role), showParts(m.Parts)
		return &a2a.Message{ID: m.ID, TaskID: shown.ID, ContextID: shown.ContextID, Role: role, Parts: parts}
	}
	if view.Status.Message != nil {
		shown.Status.Message = message(*view.Status.Message)
	}
	for _, a := range view.Artifacts {
		shown.Artifacts = append(shown.Artifacts, &a2a.Artifact{ID: a2a.ArtifactID(a.ID), Parts: showParts(a.Parts)})
	}
	if historyLength != nil {
		history = history[max(0, len(history)-*historyLength):]
	}
	for _, m := range history {
		shown.History = append(shown.History, message(m))
	}
	return shown
}

func showParts(parts []a2atask.Part) a2a.ContentParts {
	shown := make(a2a.ContentParts, len(parts))
	for i, part := range parts {
		if part.Data == nil {
			shown[i] = a2a.NewTextPart(part.Text)
			continue
		}
		// The SDK's 0.3 transport recognises an object only if it is a map.
		var value any
		decoder := json.NewDecoder(bytes.NewReader(part.Data))
		decoder.UseNumber()
		_ = decoder.Decode(&value) // The payload was checked when it arrived.
		shown[i] = a2a.NewDataPart(value)
	}
	return shown
}
