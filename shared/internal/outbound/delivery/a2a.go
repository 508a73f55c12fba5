package delivery

// Relay is a Stream that also takes an A2A server's own events, for a sender that speaks A2A too.
type Relay interface {
	// Event takes the next line of the log that a2amodel.Replay reads.
	Event(line string)
}
