package deadletter_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/service/deadletter"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/test/servicetest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestEveryLetterSaysWhereItWasGoing(t *testing.T) {
	const hook = "https://me:hush@shop.test/hooks/7?key=hush#hush"
	for _, c := range []struct{ source, body, replyTo, toAdmin, toViewer string }{
		{"notices", `{"receiver":"shop"}`, "", "shop", "shop"},
		{"notices", `{"receiver":"shop"}`, hook, "https://shop.test/hooks/7?key=[redacted]", "https://shop.test"},
		{"requests", `{"receiver":"role:refunds","payload":1}`, "", "role:refunds", "role:refunds"},
		{"requests", `{"Type":"Notification","Message":"{\"receiver\":\"orders\"}"}`, "", "orders", "orders"},
		{"priority", `{"reach_errand":1,"agent":"orders"}`, "", "orders", "orders"},
		{"requests", `{"reach_errand":1,"task":"t_1"}`, "", "router", "router"},
		{"requests", `not JSON`, "", "router", "router"},
		{"events", `{"receiver":"shop","payload":1}`, "", "router", "router"},
	} {
		servicetest.Run(t, "{}", func(t *testing.T, r *servicetest.Router) {
			stored := protocol.DeadLetter{Source: c.source, Body: c.body}
			require.NoError(
				t,
				r.DeadLetters.Keep(t.Context(), deadletter.Letter{DeadLetter: stored, ReplyTo: c.replyTo}),
			)

			letter := listed(t, r)[0]
			assert.Equal(t, c.toAdmin, letter.Destination, c.body)
			assert.Equal(t, c.toViewer, deadletter.WithoutSecrets(letter).Destination, c.body)
			whole, err := r.DeadLetters.Get(t.Context(), letter.ID)
			require.NoError(t, err)
			assert.Equal(t, c.toAdmin, whole.Destination, c.body)
		})
	}
}

// lagging is a store whose listings still name the letters that the real store has lost.
type lagging struct {
	store.Store
	gone map[string]bool
}

func (s lagging) Get(ctx context.Context, key store.Key) (store.Record, error) {
	if s.gone[key.Partition] {
		return store.Record{}, store.ErrNotFound
	}
	return s.Store.Get(ctx, key)
}

func TestAPageIsFilledPastLettersThatHaveGone(t *testing.T) {
	for gone, wantPages := range map[int][]string{
		30:  {"[c b]", "[a]"},
		600: {"[]", "[c b]", "[a]"}, // That is past the bound.
	} {
		servicetest.Run(t, "{}", func(t *testing.T, r *servicetest.Router) {
			for i := range 3 + gone {
				keep(t, r, fmt.Sprint(i), string(rune('a'+i)), "broken")
			}
			newest, err := r.DeadLetters.List(t.Context(), "", gone)
			require.NoError(t, err)
			stale := lagging{r.Options.Store, map[string]bool{}}
			for _, letter := range newest.DeadLetters {
				stale.gone["dead-letter/"+letter.ID] = true
			}

			var pages []string
			box := deadletter.Box{Store: stale}
			for cursor := ""; len(pages) == 0 || cursor != ""; {
				page, err := box.List(t.Context(), cursor, 2)
				require.NoError(t, err)
				var bodies []string
				for _, letter := range page.DeadLetters {
					bodies = append(bodies, letter.Body)
				}
				pages, cursor = append(pages, fmt.Sprint(bodies)), page.Next
			}
			assert.Equal(t, wantPages, pages)
		})
	}
}
