package slots

import (
	"crypto/sha256"
	"encoding/json"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

const cacheSize = 1024

// Cache keeps the most recently used schemas in compiled form. It is safe for concurrent use.
type Cache struct {
	schemas *lru.Cache[[sha256.Size]byte, *Schema]
}

// NewCache returns an empty Cache.
func NewCache() *Cache {
	schemas, _ := lru.New[[sha256.Size]byte, *Schema](cacheSize) // fails only for a size below one
	return &Cache{schemas: schemas}
}

// Check checks payload against schema, which it compiles unless it is cached. An absent schema admits every payload.
// A schema that does not compile gives INVALID_CONFIG.
func (c *Cache) Check(schema, payload json.RawMessage) error {
	if len(schema) == 0 {
		return nil
	}
	key := sha256.Sum256(schema)
	compiled, ok := c.schemas.Get(key)
	if !ok {
		var err error
		compiled, err = Compile(schema)
		if err != nil {
			return protocol.Errorf(protocol.CodeInvalidConfig, "the capability's schema cannot be used: %v", err)
		}
		c.schemas.Add(key, compiled)
	}
	return compiled.Check(payload)
}
