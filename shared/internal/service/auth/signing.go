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
)

// SigningSecrets gives the secrets that sign calls to an agent, newest first. They derive from one stored seed,
// so that a declared agent has one too.
func (s *Service) SigningSecrets(ctx context.Context, agent string, generation Generation) ([]string, error) {
	seed, err := s.signingSeed(ctx)
	if err != nil {
		return nil, err
	}
	var secrets []string
	for number := generation.Number; number >= 0 && generation.admits(number, s.now()); number-- {
		mac := hmac.New(sha256.New, seed)
		mac.Write([]byte(strconv.Itoa(number) + "/" + agent))
		secrets = append(secrets, "whsec_"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	}
	return secrets, nil
}

func (s *Service) signingSeed(ctx context.Context) ([]byte, error) {
	if seed := s.seed.Load(); seed != nil {
		return *seed, nil
	}
	seed, _, err := store.Update(ctx, s.store, store.Key{Partition: "signing-seed"}, func(seed *[]byte) error {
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
