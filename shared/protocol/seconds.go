package protocol

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/timetext"
)

// Seconds is a duration as the API writes it. Fractions are allowed.
type Seconds float64

// Duration converts s.
func (s Seconds) Duration() time.Duration {
	return time.Duration(float64(s) * float64(time.Second))
}

// UnmarshalJSON reads a number of seconds, or a duration such as "30s", "1h30m" or "7d".
func (s *Seconds) UnmarshalJSON(data []byte) error {
	text := string(data)
	if text == "null" {
		return nil
	}
	if strings.HasPrefix(text, `"`) {
		if err := json.Unmarshal(data, &text); err != nil {
			return err
		}
	}
	seconds, ok := timetext.Seconds(text)
	if !ok {
		return fmt.Errorf("expected %s, found %.64q", timetext.DurationForm, text)
	}
	*s = Seconds(seconds)
	return nil
}
