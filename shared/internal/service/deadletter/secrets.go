package deadletter

import (
	"net/url"

	"github.com/agent-reach/agent-reach/shared/internal/core/lazyregexp"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// replyToField finds the value of a reply_to by its look, since a body may be broken JSON, be cut short, or stand
// quoted inside an SNS notification. The first group is what comes before the value, and the second what ends it.
var replyToField = lazyregexp.New(`(?i)(reply_?to` + quote + space + `:` + space + quote + `)[^"]*?(\\*"|$)`)

// These allow for the backslashes of JSON inside a JSON string.
const quote, space = `\\*["']`, `(?:\s|\\+[nrt])*`

// wordWithSlash finds a URL or a path.
var wordWithSlash = lazyregexp.New(`\S*/\S+`)

// WithoutSecrets hides a letter's reply_to, whose path or query may be a secret of its sender's. Only its
// host is left, as the destination.
func WithoutSecrets(letter protocol.DeadLetter) protocol.DeadLetter {
	letter.Body = replyToField().ReplaceAllString(letter.Body, "${1}"+protocol.Redacted+"${2}")
	if letter.Source == Notices {
		// The reason quotes the receiver, and many servers repeat the path that they do not know.
		letter.Reason = wordWithSlash().ReplaceAllString(letter.Reason, protocol.Redacted)
	}
	if address, err := url.Parse(letter.Destination); err == nil && address.Host != "" {
		letter.Destination = address.Scheme + "://" + address.Host
	}
	return letter
}
