package auth

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strconv"

	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// SigningSecrets gives the secrets that sign calls to an agent, newest first. They derive from one stored seed,
// so that a declared agent has one too.
func (s *Service) SigningSecrets(ctx context.Context, agent string, generation Generation) ([]string, error) {
	return s.deriveSecrets(ctx, "", agent, generation)
}

// NoticeSecrets gives the secrets that sign notices to a sender's reply_to: those of its key, and those of the agent of
// that name, unless the key shows that there is none.
func (s *Service) NoticeSecrets(ctx context.Context, sender string) ([]string, error) {
	who, _, err := store.Load[Identity](ctx, s.store, IdentityKey(sender))
	if err != nil {
		return nil, fmt.Errorf("read identity: %w", err)
	}
	ofAgent, err := s.SigningSecrets(ctx, sender, who.Secrets)
	if err != nil || who.Key == nil {
		return ofAgent, err
	}
	ofKey, err := s.keySecrets(ctx, who)
	if who.Key.Role != protocol.RoleAgent {
		return ofKey, err
	}
	return append(ofKey, ofAgent...), err
}

// keySecrets follow the key's generation, so they are rotated and revoked with it.
func (s *Service) keySecrets(ctx context.Context, who Identity) ([]string, error) {
	return s.deriveSecrets(ctx, "key/", who.Key.Name, who.Keys)
}

func (s *Service) deriveSecrets(ctx context.Context, prefix, name string, generation Generation) ([]string, error) {
	seed, err := s.signingSeed(ctx)
	if err != nil {
		return nil, err
	}
	var secrets []string
	for number := generation.Number; number >= 0 && generation.admits(number, s.now()); number-- {
		mac := hmac.New(sha256.New, seed)
		mac.Write([]byte(prefix + strconv.Itoa(number) + "/" + name))
		secrets = append(secrets, "whsec_"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	}
	return secrets, nil
}

var seedKey = store.Key{Partition: "signing-seed"}

func (s *Service) signingSeed(ctx context.Context) ([]byte, error) {
	if seed := s.seed.Load(); seed != nil {
		return *seed, nil
	}
	seed, _, err := store.Update(ctx, s.store, seedKey, func(seed *[]byte) error {
		if *seed != nil {
			return store.ErrUnchanged
		}
		*seed = make([]byte, 32)
		_, err := rand.Read(*seed)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read signing seed: %w", err)
	}
	s.seed.Store(&seed)
	return seed, nil
}
