"""The agent: a worker that runs handlers, and the transports that bring it messages."""
