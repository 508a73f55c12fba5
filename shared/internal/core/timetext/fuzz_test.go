package timetext

import (
	"math"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func FuzzSecondsAgreesWithGosDurations(f *testing.F) {
	for _, seed := range []string{"30", "1h30m", "1.5s", "500ms", " 7 Days ", "1e3", "0x10", "-5m", "1h 30"} {
		f.Add(seed)
	}
	sharedForm := regexp.MustCompile(`^([0-9.]+(ms|s|m|h))+$`)
	f.Fuzz(func(t *testing.T, text string) {
		seconds, ok := Seconds(text)
		if want, err := time.ParseDuration(text); err == nil && sharedForm.MatchString(text) {
			require.True(t, ok)
			require.InDelta(t, want.Seconds(), seconds, 1e-4)
		}
		if ok {
			require.False(t, math.IsNaN(seconds) || math.IsInf(seconds, 0))
			again, _ := Seconds("\t" + strings.ToUpper(text) + "\r\n")
			require.InDelta(t, seconds, again, 0, "spacing and letter case do not count")
		}
	})
}

func FuzzTimeAgreesWithRFC3339(f *testing.F) {
	for _, seed := range []string{
		"2026-03-01T09:00:00.5+02:00", "2026-03-01 09:00:00 UTC", "20260301T090000z", "2026-03-01T09:00-0330",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		at, ok := Time(text)
		if want, err := time.Parse(time.RFC3339, text); err == nil {
			require.True(t, ok && at.Equal(want), "read %v", at)
		}
		if ok {
			again, _ := Time(at.Format(time.RFC3339Nano))
			require.True(t, again.Equal(at), "read %v, and then %v", at, again)
		}
	})
}
