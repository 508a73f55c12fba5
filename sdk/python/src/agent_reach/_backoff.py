"""Pauses between tries."""

import random

_FIRST_PAUSE = 0.2


class Backoff:
    """Doubles the pause after each failed try, up to `longest` seconds."""

    def __init__(self, longest: float = 10) -> None:
        self._longest = longest
        self._pause = _FIRST_PAUSE

    def next(self) -> float:
        """Return the next pause. Jitter keeps callers that failed together from returning so."""
        pause = self._pause
        self._pause = min(2 * pause, self._longest)
        return random.uniform(pause / 2, pause)

    def reset(self) -> None:
        self._pause = _FIRST_PAUSE
