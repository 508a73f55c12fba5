// Package trouble keeps since when, and why, an agent's calls and probes have been failing. Nothing is routed by it.
// Its methods report whether there is anything to store, which is seldom however many calls there are.
package trouble

import "time"

const (
	// forgetAfter is the time without a failure after which an agent that gets no more calls counts as well.
	forgetAfter = 2 * time.Minute
	// renewAfter is how often failures that go on are stored.
	renewAfter = 30 * time.Second
	// settleTime follows a recovery. A failure within it continues the old streak, and no success ends that before it
	// is over. So an agent that fails every other call costs two writes in this time, not one for each call.
	settleTime = 10 * time.Second
)

// Streak is the stored state of an agent's newest run of failures. The zero Streak has had none.
type Streak struct {
	Since  time.Time `json:"since"`
	Reason string    `json:"reason"`
	// FailedAt is the time of the last failure that was stored.
	FailedAt time.Time `json:"failed_at"`
	// Recovered says that the agent has worked since then. RecoveredAt is when that last happened.
	Recovered   bool      `json:"recovered,omitempty"`
	RecoveredAt time.Time `json:"recovered_at,omitzero"`
}

// Ongoing reports whether the agent has failed lately, and has not worked since.
func (s *Streak) Ongoing(now time.Time) bool {
	return !s.Recovered && now.Sub(s.FailedAt) < forgetAfter
}

func (s *Streak) settling(now time.Time) bool { return now.Sub(s.RecoveredAt) < settleTime }

// Fail notes a failure, and reports whether the streak changed.
func (s *Streak) Fail(reason string, now time.Time) bool {
	ongoing := s.Ongoing(now)
	if ongoing && now.Sub(s.FailedAt) < renewAfter {
		return false
	}
	if !ongoing && !s.settling(now) {
		s.Since = now
	}
	s.Reason, s.FailedAt, s.Recovered = reason, now, false
	return true
}

// Succeed notes a call that worked, and reports whether the streak changed. A call from before the failures proves
// nothing.
func (s *Streak) Succeed(began, now time.Time) bool {
	if !s.Ongoing(now) || s.settling(now) || began.Before(s.FailedAt) {
		return false
	}
	s.Recovered, s.RecoveredAt = true, now
	return true
}
