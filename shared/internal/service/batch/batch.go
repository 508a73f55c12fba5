// Package batch retries or cancels the tasks that pass a filter, a page at a time.
//
// It keeps no state. Each task is retried or cancelled by one conditional write, so a call may be repeated, cut short
// or made by two people at once.
package batch

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/audit"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/service/bulk"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	// pageSize bounds the tasks of a page, and pageTime how long a page takes up more of them. Half the sync budget
	// does so too, which leaves the other half to the tasks that are under way.
	pageSize = 500
	pageTime = 5 * time.Second
	// atOnce is low, because the retries of one agent's tasks may all write its limiter's record.
	atOnce = 8
)

// Service acts on many tasks.
type Service struct {
	Tasks interface {
		Search(ctx context.Context, by auth.Principal, filter taskstore.Filter, visit func(*task.Task)) (string, error)
		Load(ctx context.Context, id string) (*taskstore.Handle, error)
	}
	Query interface {
		WithOffering(ctx context.Context, by auth.Principal, filter taskstore.Filter) (taskstore.Filter, error)
	}
	Intake interface {
		RetryInBulk(ctx context.Context, by auth.Principal, id string) (started bool, err error)
		CancelIfOpen(ctx context.Context, by auth.Principal, id string) (cancelled bool, err error)
	}
	Audit audit.Recorder
	Log   *slog.Logger
	Now   func() time.Time
	// SyncBudget is how long a caller may be kept waiting.
	SyncBudget time.Duration
}

// Retry runs again the failed or cancelled roots that pass the filter and have no retry yet. It leaves out a retry that
// it has started for a task that passes too, so that a repeated call does not chase its own retries.
func (s *Service) Retry(ctx context.Context, by auth.Principal, r protocol.BulkRequest) (protocol.BulkResult, error) {
	p := &page{Service: s, by: by, request: r, auditAs: "task.bulk_retry", act: s.Intake.RetryInBulk}
	p.filter = taskstore.Filter{TaskFilter: r.Filter, Retryable: true, WithRetries: true}
	p.sift = p.siftForRetry
	return p.run(ctx)
}

// Cancel ends the open tasks that pass the filter. A child whose parent passes too is left to that: cancelled first, it
// could make the parent fail.
func (s *Service) Cancel(ctx context.Context, by auth.Principal, r protocol.BulkRequest) (protocol.BulkResult, error) {
	p := &page{Service: s, by: by, request: r, auditAs: "task.bulk_cancel", act: s.Intake.CancelIfOpen}
	p.filter = taskstore.Filter{TaskFilter: r.Filter}
	p.filter.Open = true
	p.sift = p.siftForCancel
	return p.run(ctx)
}

// page is the work of one call.
type page struct {
	*Service
	by      auth.Principal
	request protocol.BulkRequest
	filter  taskstore.Filter
	auditAs string
	// sift decides whether a task that passed the filter is to be acted on. act reports whether it changed anything.
	sift func(context.Context, *item) (verdict, error)
	act  func(ctx context.Context, by auth.Principal, id string) (bool, error)
}

func (p *page) run(ctx context.Context) (protocol.BulkResult, error) {
	if !p.request.DryRun && p.request.Filter == (protocol.TaskFilter{}) {
		return protocol.BulkResult{}, protocol.Errorf(protocol.CodeInvalidParams,
			`filter is empty; say which tasks are meant, such as {"filter": {"agent": "orders"}}`)
	}
	began, allowed := p.Now(), min(p.SyncBudget/2, pageTime)
	items, next, err := p.findWork(ctx, began.Add(allowed/2))
	if err != nil {
		return protocol.BulkResult{}, err
	}
	taken := len(items)
	if !p.request.DryRun && slices.ContainsFunc(items, isMatched) {
		taken, err = p.each(ctx, items, began.Add(allowed), p.actOn)
	}
	result := sum(items[:taken])
	result.Next = next
	if taken < len(items) {
		result.Next = items[taken].cursor
	}
	if result.Started > 0 {
		filter := jsontext.Raw(p.request.Filter)
		detail := fmt.Sprintf("%d of %d that matched %s", result.Started, result.Matched, filter)
		p.Audit.Record(ctx, p.by.Name, p.auditAs, "tasks", detail)
	}
	return result, err
}

// findWork reads on until a task is matched, or it is time to stop. So a call that is repeated without its cursor gets
// past the tasks that the earlier calls have dealt with.
func (p *page) findWork(ctx context.Context, stopAt time.Time) (items []*item, next string, err error) {
	p.filter.Cursor, p.filter.Limit = p.request.Cursor, pageSize
	if p.filter, err = p.Query.WithOffering(ctx, p.by, p.filter); err != nil {
		return nil, "", err
	}
	for {
		found, next, err := p.find(ctx)
		items = append(items, found...)
		if err != nil || next == "" || slices.ContainsFunc(found, isMatched) || task.Reached(stopAt, p.Now()) {
			return items, next, err
		}
		p.filter.Cursor = next
	}
}

// find gives the tasks of one search that the principal may change and that have no retry, and the next cursor.
func (p *page) find(ctx context.Context) (items []*item, next string, err error) {
	next, err = p.Tasks.Search(ctx, p.by, p.filter, func(t *task.Task) {
		if p.mayChange(t) && t.RetriedAs == "" {
			items = append(items, itemOf(t))
		}
	})
	if err != nil {
		return nil, "", err
	}
	// Every task is sifted before any is changed, since one's verdict may depend on another.
	_, err = p.each(ctx, items, time.Time{}, func(ctx context.Context, it *item) (err error) {
		it.verdict, err = p.sift(ctx, it)
		return err
	})
	return items, next, err
}

func (p *page) mayChange(t *task.Task) bool { return p.by.May(auth.Operate) || p.by.Controls(t) }

// each does something for the items in their order, several at a time, until an error or the time to stop. It gives
// how many it has taken up, which is at least one so that paging gets on.
func (p *page) each(
	ctx context.Context, items []*item, stopAt time.Time, do func(context.Context, *item) error,
) (taken int, _ error) {
	work, working := errgroup.WithContext(ctx)
	work.SetLimit(atOnce)
	for _, it := range items {
		if taken > 0 && (working.Err() != nil || task.Reached(stopAt, p.Now())) {
			break
		}
		taken++
		work.Go(func() error {
			ctx, pass := bulk.Split(ctx)
			defer pass.Leave()
			return telemetry.Guard(ctx, p.Log, func() error { return do(ctx, it) }, "task_id", it.id)
		})
	}
	if err := work.Wait(); err != nil {
		return taken, err
	}
	return taken, ctx.Err()
}

// actOn notes a refusal, which concerns one task. An outage concerns them all, and ends the page.
func (p *page) actOn(ctx context.Context, it *item) (err error) {
	if !isMatched(it) {
		return nil
	}
	it.started, err = p.act(ctx, p.by, it.id)
	if refusal, refused := errors.AsType[*protocol.Error](err); refused {
		it.refusal = refusal
		return nil
	}
	return err
}
