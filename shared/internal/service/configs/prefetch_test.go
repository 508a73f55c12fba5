package configs

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// prefetched gives the config of a new instance, and how many records it got by key.
func (f *fixture) prefetched(t *testing.T) (protocol.Config, int64) {
	t.Helper()
	instance, before := f.instance(), f.gets.Load()
	require.NoError(t, instance.Prefetch(t.Context()))
	return current(t, instance).Config, f.gets.Load() - before
}

func TestANewInstanceNeedsOnlyTheCopy(t *testing.T) {
	f := setup()
	apply(t, f.instance(), addRule("a"))
	apply(t, f.instance(), addRule("b"))

	got, gets := f.prefetched(t)
	assert.Equal(t, current(t, f.instance()).Config, got)
	assert.EqualValues(t, 1, gets)
}

func TestACopyOfAnEarlierVersionIsNotUsed(t *testing.T) {
	f := setup()
	apply(t, f.instance(), addRule("a"))
	writes := 0
	f.onPut = func(write func() error) error {
		if writes++; writes > 3 { // The version itself is three records.
			return errAway
		}
		return write()
	}
	apply(t, f.instance(), addRule("b"))

	got, gets := f.prefetched(t)
	assert.Len(t, got.Rules, 2)
	assert.EqualValues(t, 2, gets)
}

func TestALargeConfigHasNoCopy(t *testing.T) {
	f := setup()
	apply(t, f.instance(), addRule("a"))
	apply(t, f.instance(), Change{Edit: func(cfg *protocol.Config) error {
		for i := range 1000 {
			if err := addRule(strings.Repeat("x", 60) + strconv.Itoa(i)).Edit(cfg); err != nil {
				return err
			}
		}
		return nil
	}})

	_, err := f.Get(t.Context(), copyKey)
	require.ErrorIs(t, err, store.ErrNotFound)
	got, _ := f.prefetched(t)
	assert.Len(t, got.Rules, 1001)
}
