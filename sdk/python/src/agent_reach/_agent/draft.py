"""The text that a handler has written so far."""

import asyncio
import threading
from collections.abc import AsyncIterator

from agent_reach._agent.concurrency import Changes
from agent_reach._errors import ReachError
from agent_reach._json import MAX_ENVELOPE_BYTES

# This keeps a piece within an envelope's limit, even if JSON writes each character as six bytes.
_LONGEST_PIECE = 128 << 10


class Draft:
    """Keeps the text whole, because each attempt reads it from the start.

    Any thread may write, and a write never waits for a reader.
    """

    def __init__(self, changes: Changes) -> None:
        self._changes = changes
        self._loop = asyncio.get_running_loop()
        self._lock = threading.Lock()
        self._writes: list[str] = []
        self._bytes = 0
        self.closed = False

    @property
    def begun(self) -> bool:
        return bool(self._writes)

    def write(self, text: str) -> None:
        if not isinstance(text, str):
            raise TypeError(f"a task takes str, not {type(text).__name__}")
        with self._lock:
            if self.closed:
                raise RuntimeError("the handler has returned, so its answer takes no more text")
            self._bytes += len(text.encode(errors="replace"))
            self.check_size()
            if text:
                self._writes.append(text)
                self._loop.call_soon_threadsafe(self._changes.notify)

    def check_size(self) -> None:
        """Raise if a write was refused, so that a text that was cut short never passes as whole."""
        if self._bytes > MAX_ENVELOPE_BYTES:
            message = f"the handler's text is over the limit of {MAX_ENVELOPE_BYTES} bytes (1 MiB)"
            raise ReachError("INVALID_RESPONSE", message)

    def close(self) -> str:
        with self._lock:
            self.closed = True
        self._changes.notify()
        return "".join(self._writes)

    async def pieces(self) -> AsyncIterator[str]:
        """Yield the text from its start to its end. What has piled up comes as one piece."""
        read = 0

        def has_news() -> bool:
            return len(self._writes) > read or self.closed

        while True:
            await self._changes.until(has_news)
            unread = self._writes[read:]
            if not unread:
                return
            read += len(unread)
            text = "".join(unread)
            for start in range(0, len(text), _LONGEST_PIECE):
                yield text[start : start + _LONGEST_PIECE]
