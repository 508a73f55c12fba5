package restapi

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"github.com/agent-reach/agent-reach/shared/internal/host"
)

const (
	// keyCacheTime is that of every other credential. It also bounds the reads that wrong keys can cause.
	keyCacheTime = 30 * time.Second
	keyReadTime  = 3 * time.Second
)

// adminKey reads the first admin key when a caller needs it. Those with keys of their own never do.
type adminKey struct {
	read func(context.Context) (string, error)
	now  func() time.Time
	log  *slog.Logger

	mu    sync.Mutex
	key   string
	until time.Time
}

func newAdminKey(h *host.Host) *adminKey {
	client := sync.OnceValue(func() *secretsmanager.Client { return secretsmanager.NewFromConfig(h.AWS) })
	return &adminKey{now: time.Now, log: h.Log, read: func(ctx context.Context) (string, error) {
		secret, err := client().GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: &h.AdminSecret})
		if err != nil {
			return "", err
		}
		return aws.ToString(secret.SecretString), nil
	}}
}

// get keeps the last key while Secrets Manager is away.
func (a *adminKey) get(ctx context.Context) (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.now().Before(a.until) {
		ctx, cancel := context.WithTimeout(ctx, keyReadTime)
		defer cancel()
		switch key, err := a.read(ctx); {
		case err == nil:
			a.key = strings.TrimSpace(key)
		case a.until.IsZero():
			return "", err
		default:
			a.log.WarnContext(ctx, "going by the cached admin key", "error", err)
		}
		a.until = a.now().Add(keyCacheTime)
	}
	if a.key == "" {
		return "", errors.New("the secret holds no text")
	}
	return a.key, nil
}
