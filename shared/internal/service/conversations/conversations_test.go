package conversations_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/service"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/service/conversations"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/store/storetest"
	"github.com/agent-reach/agent-reach/shared/internal/test/servicetest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const config = `agents: [{id: care, endpoint: "http://care"}, {id: front, endpoint: "http://front"}]`

func turn(correlationID, text string) protocol.Envelope {
	return protocol.Envelope{Receiver: "care", CorrelationID: correlationID, Payload: fmt.Appendf(nil, "%q", text)}
}

func send(t *testing.T, instance *service.Services, request protocol.Envelope) protocol.Envelope {
	t.Helper()
	answer, err := instance.Intake.Route(t.Context(), auth.Anonymous, request)
	require.NoError(t, err)
	return answer.Envelope
}

// said gives the contents of a conversation's turns.
func said(t *testing.T, r *servicetest.Router, correlationID string) (contents []string) {
	t.Helper()
	found, err := r.Conversations.Show(t.Context(), auth.Anonymous, conversations.Ref{CorrelationID: correlationID})
	if protocol.CodeOf(err) != protocol.CodeNotFound {
		require.NoError(t, err)
	}
	for _, turn := range found.Turns {
		contents = append(contents, turn.Content)
	}
	return contents
}

func isConversation(record store.Record) bool {
	return strings.HasPrefix(record.Key.Partition, "conversation/")
}

// cost is what reached the store.
type cost struct{ reads, writes, bytes, entries int }

type meteredStore struct {
	store.Store
	cost *cost
}

func (s meteredStore) Get(ctx context.Context, key store.Key) (store.Record, error) {
	record, err := s.Store.Get(ctx, key)
	s.cost.reads++
	s.cost.bytes += len(record.Data)
	return record, err
}

func (s meteredStore) Put(ctx context.Context, record store.Record) error {
	s.cost.writes++
	s.cost.bytes += len(record.Data)
	return s.Store.Put(ctx, record)
}

func (s meteredStore) List(ctx context.Context, listing store.Listing, within store.Range) ([]store.Entry, error) {
	entries, err := s.Store.List(ctx, listing, within)
	s.cost.reads++
	s.cost.entries += len(entries)
	return entries, err
}

func TestTheThousandthTurnCostsNoMoreThanTheThirtieth(t *testing.T) {
	// An agent also has to be told from one that sends a sub-request.
	for sender, reads := range map[string]int{"anonymous": 1, "ann": 1, "front": 2} {
		t.Run(sender, func(t *testing.T) {
			servicetest.Run(t, config, func(t *testing.T, r *servicetest.Router) {
				var spent, thirtieth cost
				r.Options.Store = meteredStore{r.Options.Store, &spent}
				instance := service.New(r.Options)
				for number := 1; number <= 1000; number++ {
					r.Advance(time.Millisecond)
					spent = cost{}
					request := turn("chat", fmt.Sprintf("this is turn %04d", number))
					request.Sender = sender
					send(t, instance, request)
					if number == 30 {
						thirtieth = spent
					}
				}
				assert.Equal(t, reads, spent.reads)
				assert.Equal(t, 3, spent.writes)
				// The thirtieth turn has twenty-nine before it, and the record holds thirty.
				assert.InEpsilon(t, thirtieth.bytes, spent.bytes, 0.03)
				assert.InDelta(t, thirtieth.entries, spent.entries, 1)
			})
		})
	}
}

func TestATurnWaitsForOneSyncAndForgettingForItsOwn(t *testing.T) {
	servicetest.Run(t, config, func(t *testing.T, r *servicetest.Router) {
		send(t, r.Services, turn("warm-up", "hello"))
		var writes []string
		r.OnPut = func(record store.Record, write func() error) error {
			kind, _, _ := strings.Cut(record.Key.Partition, "/")
			if record.Ahead {
				writes = append(writes, kind+" ahead")
			} else if !record.Lazy {
				writes = append(writes, kind+" synced")
			}
			return write()
		}
		send(t, r.Services, turn("c", "one"))
		require.NoError(t, r.Conversations.Forget(t.Context(), auth.Anonymous, conversations.Ref{CorrelationID: "c"}))
		assert.Equal(t, []string{"conversation ahead", "task synced", "conversation synced"}, writes)
	})
}

func TestTheSecondTurnFindsTheFirstWhileTheIndexIsStale(t *testing.T) {
	servicetest.Run(t, config, func(t *testing.T, r *servicetest.Router) {
		r.Options.Store = storetest.Stale(r.Options.Store, time.Hour, time.Now)
		first := send(t, service.New(r.Options), turn("", "My name is Ada"))

		second := turn(first.CorrelationID, "12345")
		second.Receiver = ""
		assert.Equal(t, "care", send(t, service.New(r.Options), second).Sender)
		history := gjson.GetBytes(r.Calls(delivery.Work)[1].Envelope.Context, "history.#.content")
		assert.JSONEq(t, `["My name is Ada", "done"]`, history.Raw)
	})
}

func TestAFirstRequestWithoutAnIDIsKeptThoughTheSecondOvertakesIt(t *testing.T) {
	servicetest.Run(t, config, func(t *testing.T, r *servicetest.Router) {
		id := r.Task(r.Submit(turn("", "first"))).CorrelationID
		r.Advance(time.Second)
		send(t, r.Services, turn(id, "second"))
		r.Drain()
		assert.Equal(t, []string{"first", "done", "second", "done"}, said(t, r, id))
	})
}

func TestAnAnswerIsNotHeldUpByAConversationThatCannotBeWritten(t *testing.T) {
	servicetest.Run(t, config, func(t *testing.T, r *servicetest.Router) {
		send(t, r.Services, turn("chat", "one"))
		r.OnPut = func(record store.Record, write func() error) error {
			if isConversation(record) {
				return errors.New("throttled")
			}
			return write()
		}
		assert.JSONEq(t, `"done"`, string(send(t, r.Services, turn("chat", "two")).Payload))
		r.Drain()
		require.Equal(t, []string{"one", "done"}, said(t, r, "chat"))

		r.OnPut = nil
		r.Advance(time.Minute)
		r.Drain()
		assert.Equal(t, []string{"one", "done", "two", "done"}, said(t, r, "chat"))
		assert.Len(t, r.Calls(delivery.Work), 2)
	})
}

func TestAnAnswerThatLosesToACancelIsNotRemembered(t *testing.T) {
	for name, cancelFirst := range map[string]bool{"before it is added": true, "after it is added": false} {
		t.Run(name, func(t *testing.T) {
			servicetest.Run(t, config, func(t *testing.T, r *servicetest.Router) {
				id := r.Submit(turn("chat", "one"))
				cancel := func() {
					_, err := service.New(r.Options).Intake.Cancel(t.Context(), auth.Anonymous, id)
					require.NoError(t, err)
				}
				r.OnPut = func(record store.Record, write func() error) error {
					if !isConversation(record) {
						return write()
					}
					r.OnPut = nil
					if cancelFirst {
						cancel()
					} else {
						defer cancel()
					}
					return write()
				}
				r.Drain()
				assert.Equal(t, protocol.TaskCancelled, r.Task(id).Status)
				assert.Empty(t, said(t, r, "chat"))
			})
		})
	}
}

func TestARetryIsRoutedAsATurnAndTheFailureIsNotRemembered(t *testing.T) {
	servicetest.Run(t, config, func(t *testing.T, r *servicetest.Router) {
		send(t, r.Services, turn("chat", "one"))
		working := r.OnCall
		r.OnCall = servicetest.Says(`{"status": "failed"}`)
		request := turn("chat", "12345")
		request.Receiver = ""
		failed := send(t, r.Services, request)

		r.OnCall = working
		_, err := r.Intake.Retry(t.Context(), auth.Anonymous, failed.TaskID)
		require.NoError(t, err)
		r.Drain()
		assert.Equal(t, []string{"one", "done", "12345", "done"}, said(t, r, "chat"))
	})
}

func TestWithoutMemoryNoTextIsStoredAndWhatWasThereGoes(t *testing.T) {
	servicetest.Run(t, config, func(t *testing.T, r *servicetest.Router) {
		r.OnCall = func(context.Context, delivery.Call) (delivery.Reply, error) {
			reply := protocol.Envelope{Payload: []byte(`"secret"`), Context: []byte(`{"summary": "secret"}`)}
			return delivery.Reply{Envelope: &reply}, nil
		}
		var stored string
		r.OnPut = func(record store.Record, write func() error) error {
			if isConversation(record) {
				stored = string(record.Data)
			}
			return write()
		}
		send(t, r.Services, turn("chat", "secret"))
		require.Contains(t, stored, "secret")

		_, err := r.ConfigEditor.ApplyFile(t.Context(), []byte(config+"\nrouter: {memory: false}"), "test")
		require.NoError(t, err)
		send(t, r.Services, turn("chat", "secret"))
		assert.NotContains(t, stored, "secret")
	})
}

func TestAnAgentGoesOnInItsRemoteContextUntilItRefusesIt(t *testing.T) {
	servicetest.Run(t, config, func(t *testing.T, r *servicetest.Router) {
		failures := map[string]protocol.Code{
			`"refused"`: protocol.CodeExecutionFailed, `"broken"`: protocol.CodeInvalidResponse,
		}
		r.OnCall = func(_ context.Context, call delivery.Call) (delivery.Reply, error) {
			if code := failures[string(call.Envelope.Payload)]; code != "" {
				return delivery.Reply{}, &delivery.Failure{Err: protocol.Errorf(code, "no")}
			}
			return delivery.Reply{Envelope: &protocol.Envelope{}, Remote: "of " + call.Agent.ID}, nil
		}
		send(t, r.Services, turn("chat", "one"))
		elsewhere := turn("chat", "two")
		elsewhere.Receiver = "front"
		send(t, r.Services, elsewhere)
		for _, text := range []string{"broken", "refused", "again"} {
			send(t, r.Services, turn("chat", text))
		}

		var remotes []string
		for _, call := range r.Calls(delivery.Work) {
			remotes = append(remotes, call.Conversation.Remote)
		}
		assert.Equal(t, []string{"", "", "of care", "of care", ""}, remotes)
	})
}

func TestOfTwoTurnsThatRaceToAnswerAQuestionBothAreKept(t *testing.T) {
	servicetest.Run(t, config, func(t *testing.T, r *servicetest.Router) {
		working := r.OnCall
		r.OnCall = servicetest.Says(`{"status": "input_required", "question": "Which?"}`)
		asked := send(t, r.Services, turn("chat", "one")).TaskID
		r.OnCall = working
		r.Advance(time.Second)
		// The rival comes when the turn has found the question, and is about to write.
		r.OnPut = func(_ store.Record, write func() error) error {
			r.OnPut = nil
			assert.Equal(t, asked, send(t, r.Services, turn("chat", "winner")).TaskID)
			r.Advance(time.Second)
			return write()
		}

		assert.NotEqual(t, asked, send(t, r.Services, turn("chat", "loser")).TaskID)
		assert.Equal(t, []string{"one", "Which?", "winner", "done", "loser", "done"}, said(t, r, "chat"))
	})
}
