package host

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func gcPercent() uint64 {
	sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func TestOnlyTheFirstCollectionIsPostponed(t *testing.T) {
	runtime.GC() // None may be under way.
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	postponeFirstGC()
	assert.EqualValues(t, firstGCPercent, gcPercent())

	runtime.GC()
	assert.Eventually(t, func() bool { return gcPercent() == 100 }, time.Minute, time.Millisecond)
}
