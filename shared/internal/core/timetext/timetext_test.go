package timetext

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestSeconds(t *testing.T) {
	for text, want := range map[string]float64{
		"30": 30, " 0.5 ": 0.5, "-1": -1, "30s": 30, "30 S": 30, "5m": 300, "5M": 300, "1h30m": 5400, "1H 30Min": 5400,
		"7d": 604800, "7\u00a0Days": 604800, "2w": 1209600, "500ms": 0.5, "1ms": 0.001, "1.5h": 5400, "0s": 0,
	} {
		seconds, ok := Seconds(text)
		assert.True(t, ok, text)
		assert.Equal(t, want, seconds, text)
	}
	for _, text := range []string{"", "s", "soon", "1h30", "1,5s", "-5s", "1 000s", "1mo", "1y", "NaN", "inf", "1:30"} {
		_, ok := Seconds(text)
		assert.False(t, ok, text)
	}
}

func TestTime(t *testing.T) {
	want := time.Date(2026, 3, 1, 8, 0, 0, 0, time.UTC)
	for _, text := range []string{
		"2026-03-01T08:00:00Z", "2026-03-01t08:00:00z", "2026-03-01T08:00:00+0000", "2026-03-01T08:00:00.000+0000",
		"2026-03-01 08:00:00+00", "2026-03-01T13:30:00+0530", "2026-03-01 03:00:00 -0500", "2026-03-01T16:00+08:00",
		"2026-03-01 08:00:00 UTC", "2026-03-01 08:00:00 +0000 UTC", "20260301T080000Z", "2026-03-01T08:00:00,0+00",
		"2026-03-01T08:00:00 +0000",
	} {
		at, ok := Time(text)
		assert.True(t, ok && at.Equal(want), "%s gave %v", text, at)
	}
	for _, text := range []string{"2026-03-01T08:00:00", "2026-03-01", "2026-03-01 08:00:00 CST", "yesterday"} {
		_, ok := Time(text)
		assert.False(t, ok, text)
	}
}
