package agent

import (
	"strconv"
	"testing"
)

func TestSeenMessagesKeepTheNewestWithinItsBounds(t *testing.T) {
	for size, want := range map[int]int{0: rememberedMessages, 1 << 20: rememberedBytes >> 20} {
		m, reply := newSeenMessages(), make([]byte, size)
		for i := range 2 * want {
			m.add(strconv.Itoa(i), reply)
			m.add(strconv.Itoa(i), reply)
		}
		_, oldestKept := m.lookup(strconv.Itoa(want))
		_, newestDropped := m.lookup(strconv.Itoa(want - 1))
		if !oldestKept || newestDropped || m.bytes != want*size {
			t.Errorf("replies of %d bytes: it holds %d in %d bytes, want %d", size, m.replies.Len(), m.bytes, want)
		}
	}
}
