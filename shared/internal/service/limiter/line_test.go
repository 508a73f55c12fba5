package limiter

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

var start = time.Unix(1_800_000_000, 0)

func tasks(places []place) (ids []string) {
	for _, p := range places {
		ids = append(ids, p.Task)
	}
	return ids
}

func TestTheLineIsHighPriorityFirstThenByArrival(t *testing.T) {
	var s state
	for _, task := range []string{"n1", "h1", "n2", "h2", "n1", "h1"} {
		s.join(task, task[0] == 'h', start)
	}
	assert.Equal(t, []string{"h1", "h2", "n1", "n2"}, tasks(s.Line))
}

func TestPermitsNeverOutnumberTheCapacity(t *testing.T) {
	var s state
	for _, task := range []string{"a", "b", "c"} {
		s.join(task, false, start)
	}
	assert.Equal(t, []string{"a", "b"}, tasks(s.grant(2)))
	s.join("a", true, start)
	assert.Empty(t, s.grant(2))
	assert.Equal(t, []Standing{Permitted, InLine, Outside},
		[]Standing{s.standing("a"), s.standing("c"), s.standing("d")})

	assert.Empty(t, s.grant(1), "a lower capacity takes nobody's permit")
	assert.True(t, s.remove(placeOf("a")))
	assert.False(t, s.remove(placeOf("a")))
	assert.Empty(t, s.grant(1))
	assert.Equal(t, []string{"c"}, tasks(s.grant(5)))
}

func TestLeasesRunOutUnlessRenewed(t *testing.T) {
	var s state
	for _, task := range []string{"holder", "renewed", "waiting"} {
		s.join(task, false, start)
	}
	s.grant(1)
	assert.Empty(t, s.expired(start.Add(lease-time.Second)))

	s.renew(placeOf("renewed"), start.Add(time.Second))
	assert.Equal(t, []string{"holder", "waiting"}, tasks(s.expired(start.Add(lease))))
	assert.Equal(t, []string{"renewed", "waiting"}, tasks(s.Line), "looking changes nothing")
}
