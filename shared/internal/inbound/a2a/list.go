package a2a

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/a2amodel"
	"github.com/agent-reach/agent-reach/shared/internal/core/a2atask"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/httpapi"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// The A2A specification sets these page sizes.
const defaultPage, maxPage = 50, 100

// A2A lists tasks by their last change, and counts them. The store lists them by their creation, since an index on the
// last change would cost every task more writes. So a list reads a window of tasks at a time, and sorts that.
const windowSize = taskstore.SampleSize

// position is a place in a list. It is the page token.
type position struct {
	// window is the store's cursor, and counted the number of tasks in the windows before.
	window  string
	counted int
	// after is the sort key of the last task that was shown from this window.
	after string
}

func (p position) String() string { return fmt.Sprintf("%s~%d~%s", p.window, p.counted, p.after) }

// readPosition takes a token without the separators for a cursor alone. The store checks that.
func readPosition(token string) position {
	fields := strings.Split(token, "~")
	if len(fields) != 3 {
		return position{window: token}
	}
	counted, _ := strconv.ParseUint(fields[1], 10, 30) // A wrong number only makes the caller's totalSize wrong.
	return position{window: fields[0], counted: int(counted), after: fields[2]}
}

// listed is a task in a window. Only its id is kept, since the records may be large.
type listed struct{ sortKey, id string }

func (c *call) ListTasks(ctx context.Context, req *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	if err := c.checkListing(req); err != nil {
		return nil, err
	}
	at := readPosition(req.PageToken)
	window, nextWindow, err := c.readWindow(ctx, at.window, req)
	if err != nil {
		return nil, err
	}
	page := &a2a.ListTasksResponse{
		Tasks: []*a2a.Task{}, PageSize: cmp.Or(req.PageSize, defaultPage), TotalSize: at.counted + len(window),
	}
	bytesLeft := httpapi.MaxPageBytes
	for _, entry := range window {
		if at.after != "" && entry.sortKey >= at.after {
			continue
		}
		if len(page.Tasks) == page.PageSize {
			page.NextPageToken = at.String()
			return page, nil
		}
		shown, err := c.showListed(ctx, entry.id, req)
		if protocol.CodeOf(err) == protocol.CodeTaskNotFound {
			continue
		}
		if err != nil {
			return nil, err
		}
		if bytesLeft -= len(jsontext.Raw(shown)); bytesLeft < 0 && len(page.Tasks) > 0 {
			page.NextPageToken = at.String()
			return page, nil
		}
		page.Tasks, at.after = append(page.Tasks, shown), entry.sortKey
	}
	if nextWindow != "" {
		page.NextPageToken = position{window: nextWindow, counted: page.TotalSize}.String()
	}
	return page, nil
}

// readWindow gives the tasks of a window that the request asks for, the last changed first, and the next window.
func (c *call) readWindow(ctx context.Context, cursor string, req *a2a.ListTasksRequest) ([]listed, string, error) {
	filter := taskstore.Filter{Cursor: cursor, Limit: windowSize}
	filter.Agent, filter.CorrelationID = c.agent, req.ContextID
	state := a2amodel.State(req.Status)
	if !state.Active() {
		filter.Status = state.TaskStatus()
	}
	var window []listed
	next, err := c.api.Query.Tasks.Search(ctx, c.by, filter, func(t *task.Task) {
		view := a2atask.Of(t, "")
		status := view.Task.Status
		tooOld := req.StatusTimestampAfter != nil && status.Timestamp.Before(*req.StatusTimestampAfter)
		if !view.Taskless && !tooOld && (state.TaskStatus() == "" || status.State == state) {
			const sortable = "20060102150405.000000"
			key := status.Timestamp.UTC().Format(sortable) + t.CreatedAt.Format(sortable) + t.ID
			window = append(window, listed{key, t.ID})
		}
	})
	slices.SortFunc(window, func(a, b listed) int { return strings.Compare(b.sortKey, a.sortKey) })
	return window, next, err
}

// showListed leaves out the history unless it is asked for, or is a server's own.
func (c *call) showListed(ctx context.Context, id string, req *a2a.ListTasksRequest) (*a2a.Task, error) {
	t, err := c.read(ctx, id)
	if err != nil {
		return nil, err
	}
	shown := a2atask.Of(t, "").Task
	if req.HistoryLength == nil && t.Mirror.Answer == nil {
		shown.History = nil
	}
	if !req.IncludeArtifacts {
		shown.Artifacts = nil
	}
	return sdkTask(shown, req.HistoryLength), nil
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
