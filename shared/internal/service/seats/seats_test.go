package seats

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

var start = time.Unix(1_800_000_000, 0)

func tasks(places []Place) (ids []string) {
	for _, place := range places {
		ids = append(ids, place.Task)
	}
	return ids
}

func is(task string) func(Place) bool { return func(p Place) bool { return p.Task == task } }

func TestTheLineIsHighPriorityFirstThenByArrival(t *testing.T) {
	var room Room
	for _, task := range []string{"n1", "h1", "n2", "h2", "n1", "h1"} {
		room.Join(task, task[0] == 'h', start)
	}
	assert.Equal(t, []string{"h1", "h2", "n1", "n2"}, tasks(room.Line))
}

func TestSeatsNeverOutnumberTheCapacity(t *testing.T) {
	var room Room
	for _, task := range []string{"a", "b", "c"} {
		room.Join(task, false, start)
	}
	assert.Equal(t, []string{"a", "b"}, tasks(room.Fill(2)))
	room.Join("a", true, start)
	assert.Empty(t, room.Fill(2))
	assert.Equal(t, []Standing{Seated, InLine, Outside}, []Standing{room.Standing("a"), room.Standing("c"), room.Standing("d")})

	assert.Empty(t, room.Fill(1), "a lower capacity unseats nobody")
	assert.True(t, room.Remove(is("a")))
	assert.False(t, room.Remove(is("a")))
	assert.Empty(t, room.Fill(1))
	assert.Equal(t, []string{"c"}, tasks(room.Fill(5)))
}

func TestLeasesRunOutUnlessRenewed(t *testing.T) {
	var room Room
	for _, task := range []string{"seated", "renewed", "waiting"} {
		room.Join(task, false, start)
	}
	room.Fill(1)
	assert.Empty(t, room.Expired(start.Add(Lease-time.Second)))

	room.Renew(is("renewed"), start.Add(time.Second))
	assert.Equal(t, []string{"seated", "waiting"}, tasks(room.Expired(start.Add(Lease))))
	assert.Equal(t, []string{"renewed", "waiting"}, tasks(room.Line), "looking changes nothing")
}
