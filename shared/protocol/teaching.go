package protocol

import "time"

// UnroutedReport answers GET /reports/unrouted.
type UnroutedReport struct {
	// Phrases are the newest 1,000 at most, newest first.
	Phrases []UnroutedPhrase `json:"phrases"`
}

// UnroutedPhrase is the text of requests that got NO_ROUTE or went to the default target. Texts that differ only in
// case or spacing are one phrase.
type UnroutedPhrase struct {
	// Text is the latest spelling. Of a text over 1,000 bytes it holds the start and the end.
	Text     string    `json:"text"`
	Count    int64     `json:"count"`
	LastSeen time.Time `json:"last_seen"`
	// Closest are the classifier's best guesses when the phrase was last seen, best first.
	Closest []IntentScore `json:"closest"`
}

// IntentExamples is the body of POST /intents/{name}/examples.
type IntentExamples struct {
	Examples []string `json:"examples"`
}
