package a2a

import (
	"cmp"
	"context"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/intake"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// hook converts a push config. One without an id gets an id from its URL, so that setting it twice stores one hook.
func (c *call) hook(config *a2a.PushConfig) task.Hook {
	hook := task.Hook{URL: strings.TrimSpace(config.URL), Token: config.Token, Legacy: c.Legacy}
	hook.ID = cmp.Or(config.ID, "p_"+task.Digest(hook.URL))
	if config.Auth != nil {
		hook.Scheme, hook.Credentials = cmp.Or(config.Auth.Scheme, "Bearer"), config.Auth.Credentials
	}
	return hook
}

// checkPushConfig refuses a message's push config, if it has one, before there is a task.
func (c *call) checkPushConfig(config *a2a.PushConfig) error {
	if config == nil {
		return nil
	}
	return c.api.Outbox.CheckHook(c.hook(config))
}

// setPushConfig stores a message's push config, if it has one, with the task that the message went to.
func (c *call) setPushConfig(ctx context.Context, taskID string, config *a2a.PushConfig) error {
	if config == nil {
		return nil
	}
	err := c.api.Outbox.SetHook(ctx, c.by, taskID, c.hook(config))
	return intake.AfterRecording(protocol.Envelope{TaskID: taskID}, err)
}

func (c *call) CreateTaskPushConfig(ctx context.Context, config *a2a.PushConfig) (*a2a.PushConfig, error) {
	hook := c.hook(config)
	t, err := c.task(ctx, config.TaskID)
	if err == nil {
		err = c.api.Outbox.SetHook(ctx, c.by, t.ID, hook)
	}
	if err != nil {
		return nil, err
	}
	config.ID = hook.ID
	return config, nil
}

func (c *call) ListTaskPushConfigs(
	ctx context.Context, req *a2a.ListTaskPushConfigRequest,
) (*a2a.ListTaskPushConfigResponse, error) {
	t, err := c.task(ctx, req.TaskID)
	if err != nil {
		return nil, err
	}
	hooks, err := c.api.Outbox.Hooks(ctx, c.by, t.ID)
	if err != nil {
		return nil, err
	}
	configs := make([]*a2a.PushConfig, len(hooks))
	for i, hook := range hooks {
		configs[i] = &a2a.PushConfig{TaskID: req.TaskID, ID: hook.ID, URL: hook.URL}
		if hook.Scheme != "" {
			configs[i].Auth = &a2a.PushAuthInfo{Scheme: hook.Scheme}
		}
	}
	return &a2a.ListTaskPushConfigResponse{Configs: configs}, nil
}

// GetTaskPushConfig gives the first config where no id is named, as 0.3 allows.
func (c *call) GetTaskPushConfig(ctx context.Context, req *a2a.GetTaskPushConfigRequest) (*a2a.PushConfig, error) {
	list, err := c.ListTaskPushConfigs(ctx, &a2a.ListTaskPushConfigRequest{TaskID: req.TaskID})
	if err != nil {
		return nil, err
	}
	for _, config := range list.Configs {
		if req.ID == "" || config.ID == req.ID {
			return config, nil
		}
	}
	return nil, protocol.Errorf(protocol.CodeNotFound,
		"task %s has no push notification config %.128q", req.TaskID, req.ID)
}

func (c *call) DeleteTaskPushConfig(ctx context.Context, req *a2a.DeleteTaskPushConfigRequest) error {
	t, err := c.task(ctx, req.TaskID)
	if err != nil {
		return err
	}
	return c.api.Outbox.RemoveHook(ctx, c.by, t.ID, req.ID)
}
