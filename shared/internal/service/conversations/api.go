package conversations

import (
	"cmp"
	"context"
	"errors"

	"github.com/agent-reach/agent-reach/shared/internal/core/conversation"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Ref is how a caller names a conversation. An empty Sender stands for the caller.
type Ref struct{ Sender, User, CorrelationID string }

// Show gives what is remembered of a conversation, or NOT_FOUND.
func (s *Service) Show(ctx context.Context, by auth.Principal, ref Ref) (protocol.Conversation, error) {
	if _, err := by.Sender(ref.Sender); err != nil && !by.ReadsAll() {
		return protocol.Conversation{}, err
	}
	snapshot, err := s.findAs(ctx, by, ref)
	if err != nil {
		return protocol.Conversation{}, err
	}
	if len(snapshot.Exchanges) == 0 {
		return protocol.Conversation{}, protocol.Errorf(protocol.CodeNotFound,
			"sender %q has no conversation %q: no turn has been answered, or it was forgotten or is past its retention"+
				"; one that is on behalf of a user needs that user's id too",
			snapshot.ID.Sender.Name, ref.CorrelationID)
	}
	return snapshot.View(), nil
}

// Forget empties a conversation, also of the turns that are still under way. Their tasks stay.
func (s *Service) Forget(ctx context.Context, by auth.Principal, ref Ref) error {
	if _, err := by.Sender(ref.Sender); err != nil {
		return err
	}
	cfg, err := s.Configs.Current(ctx)
	if err != nil {
		return err
	}
	snapshot, err := s.findAs(ctx, by, ref)
	if err != nil {
		return err
	}
	for {
		snapshot.Conversation, snapshot.Unsaved = conversation.Conversation{ForgottenAt: s.Now()}, true
		err := s.save(ctx, cfg, snapshot, synced)
		conflict, lost := errors.AsType[*store.Conflict](err)
		if !lost {
			return err
		}
		snapshot.Version = conflict.Current.Version
	}
}

// findAs reads a conversation whose sender the principal is allowed to name.
func (s *Service) findAs(ctx context.Context, by auth.Principal, ref Ref) (*conversation.Snapshot, error) {
	sender, user := cmp.Or(ref.Sender, by.Name), ref.User
	if sender == by.Name {
		user = cmp.Or(by.User.ID, user) // As on a request, a token counts for more than what is stated.
	}
	id := conversation.NewID(by.AccountAs(sender), user, ref.CorrelationID)
	snapshot, err := s.Find(ctx, by, id, s.listed(ref.CorrelationID))
	if err == nil && sender == by.Name {
		err = snapshot.CheckUser(by.User)
	}
	return snapshot, err
}
