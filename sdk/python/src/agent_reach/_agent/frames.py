"""Joins the router's WebSocket frames into envelopes."""

import base64
from typing import Any

from agent_reach._json import decode_object

# This is enough for a 1 MiB envelope and what the router adds to it.
_MAX_PARTS = 64
# Several router instances can send at once, so the chunks of different envelopes interleave.
_MAX_UNFINISHED = 64


class Assembler:
    """Joins the chunks of one connection, in any order. It forgets the oldest of too many."""

    def __init__(self) -> None:
        self._unfinished: dict[tuple[str, int], dict[int, bytes]] = {}

    def add(self, frame: dict[str, Any]) -> dict[str, Any] | None:
        """Return the envelope that a frame completes, if any. Raise ValueError for a bad frame."""
        match frame:
            case {"type": "envelope", "envelope": dict(envelope)}:
                return envelope
            case {"type": "chunk", "id": str(id), "part": int(part), "parts": int(parts)}:
                return self._add_chunk(id, part, parts, base64.b64decode(str(frame.get("data"))))
            case {"type": "envelope" | "chunk"}:
                raise ValueError("the frame lacks a field")
            case {"type": "error"}:
                raise ValueError(f"the router refused a frame: {frame.get('error')!r}")
        return None

    def _add_chunk(self, id: str, part: int, parts: int, data: bytes) -> dict[str, Any] | None:
        if not 1 <= part <= parts <= _MAX_PARTS:
            raise ValueError(f"chunk {part} of {parts} is outside the limit of {_MAX_PARTS} parts")
        received = self._unfinished.setdefault((id, parts), {})
        received[part] = data
        if len(received) == parts:
            del self._unfinished[id, parts]
            return decode_object(b"".join(received[number] for number in sorted(received)))
        if len(self._unfinished) > _MAX_UNFINISHED:
            del self._unfinished[next(iter(self._unfinished))]
        return None
