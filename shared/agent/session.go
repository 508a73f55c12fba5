package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// callTimeout bounds a call to the router that waits for no other agent.
const callTimeout = 30 * time.Second

// session holds the agent's credentials, and registers again when the router no longer accepts them.
type session struct {
	*Agent
	http    *http.Client
	current atomic.Pointer[credentials]
	// renewing makes sure that only one caller registers again when many find the same credentials rejected.
	renewing sync.Mutex
}

// credentials are the result of one registration. Before the first one, client uses the agent's Key.
type credentials struct {
	protocol.Registered
	client *client.Client
}

func newSession(a *Agent) *session {
	s := &session{Agent: a, http: &http.Client{}}
	if standard, ok := http.DefaultTransport.(*http.Transport); ok {
		transport := standard.Clone()
		transport.MaxIdleConnsPerHost = 64 // net/http keeps two, too few for concurrent tasks
		s.http.Transport = transport
	}
	s.current.Store(&credentials{client: s.clientFor(a.Key)})
	return s
}

func (s *session) clientFor(credential string) *client.Client {
	return client.New(s.Router, credential, client.WithHTTPClient(s.http))
}

// register registers the agent for the first time. It waits for a router that is not up yet.
func (s *session) register(ctx context.Context) error {
	var wait backoff
	for {
		err := s.renew(ctx, s.current.Load())
		_, unanswered := errors.AsType[*url.Error](err)
		refusal, refused := errors.AsType[*protocol.Error](err)
		temporary := unanswered || refused && refusal.Retryable
		if !temporary {
			return err
		}
		s.Log.WarnContext(ctx, "waiting for the router", "error", err)
		if !wait.sleep(ctx) {
			return err
		}
	}
}

// renew registers again, unless another caller has already replaced the rejected credentials.
func (s *session) renew(ctx context.Context, rejected *credentials) error {
	s.renewing.Lock()
	defer s.renewing.Unlock()
	if s.current.Load() != rejected {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	registered, err := s.clientFor(s.Key).Register(ctx, s.Registration)
	if err != nil {
		return fmt.Errorf("register agent %q: %w", s.Registration.ID, err)
	}
	s.current.Store(&credentials{Registered: registered, client: s.clientFor(registered.Token)})
	s.Log.InfoContext(ctx, "registered", "router", s.Router)
	return nil
}

// withCredentials makes a call. While the call reports that its credentials were rejected, it registers
// again and repeats the call. Even new credentials can be rejected, if a rotation comes just after the
// registration. The returned error is that of the registration or of ctx, never that of the call.
func (s *session) withCredentials(ctx context.Context, call func(*credentials) (rejected bool)) error {
	var wait backoff
	for try := 0; ; try++ {
		creds := s.current.Load()
		if !call(creds) {
			return nil
		}
		if try > 0 && !wait.sleep(ctx) {
			return ctx.Err()
		}
		if err := s.renew(ctx, creds); err != nil {
			return err
		}
	}
}

// deliver sends a message as this agent, through one of the client's methods.
func (s *session) deliver(ctx context.Context, send sendMethod, message protocol.Envelope) (protocol.Envelope, error) {
	var reply protocol.Envelope
	var err error
	message.Sender = s.Registration.ID
	renewal := s.withCredentials(ctx, func(creds *credentials) bool {
		reply, err = send(creds.client, ctx, message)
		// A refusal with a task_id comes from another agent, so it says nothing about this agent's token.
		return protocol.CodeOf(err) == protocol.CodeUnauthenticated && reply.TaskID == "" && creds.Token != ""
	})
	return reply, cmp.Or(renewal, err)
}

// outlastOutage repeats a call for as long as no router answers it, or until ctx ends. Otherwise a restart of the
// router would fail tasks that it is about to take up again.
func outlastOutage(ctx context.Context, call func() error) error {
	var wait backoff
	for {
		err := call()
		if _, unanswered := errors.AsType[*url.Error](err); !unanswered || !wait.sleep(ctx) {
			return err
		}
	}
}

type sendMethod func(*client.Client, context.Context, protocol.Envelope) (protocol.Envelope, error)

func (creds *credentials) heartbeatInterval() time.Duration {
	return max(creds.HeartbeatInterval.Duration(), 10*time.Millisecond)
}

// isUnknownAgent reports whether the router no longer knows the token or the agent.
func isUnknownAgent(err error) bool {
	code := protocol.CodeOf(err)
	return code == protocol.CodeUnauthenticated || code == protocol.CodeAgentNotFound
}

// isPermanent reports whether the router refused a call and would refuse it again.
func isPermanent(err error) bool {
	refusal, ok := errors.AsType[*protocol.Error](err)
	return ok && !refusal.Retryable
}

// backoff waits longer after each failed try, with jitter. The zero value is ready to use.
type backoff struct{ next time.Duration }

// sleep waits before the next try. It returns false if ctx ended first.
func (b *backoff) sleep(ctx context.Context) bool {
	b.next = min(max(2*b.next, 200*time.Millisecond), 10*time.Second)
	return sleep(ctx, b.next/2+rand.N(b.next/2))
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
