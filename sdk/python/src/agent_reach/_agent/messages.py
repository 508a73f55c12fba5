"""Tells the router's messages apart, and remembers those that have been handled."""

from collections import OrderedDict
from dataclasses import dataclass
from typing import Literal

from agent_reach._envelope import Envelope

# A message is repeated within minutes, so the newest ones are enough to recognize a repeat.
_REMEMBERED_MESSAGES = 10_000
_REMEMBERED_BYTES = 32 << 20

Key = tuple[str, str]


def kind_of(message: Envelope) -> Literal["work", "probe", "cancel", "notice"]:
    if message.msg_type in {"", "request"}:
        return "probe" if message.intent == "ping" and not message.task_id else "work"
    # Another agent's notice may have the same intent, but none can have the name "router".
    if (message.msg_type, message.sender, message.intent) == ("event", "router", "cancel"):
        return "cancel"
    return "notice"


def key_of(message: Envelope) -> Key:
    """A retry has the same key. A follow-up has a new msg_id, and so a new key."""
    return message.task_id, message.msg_id


def attempt_of(request: Envelope) -> int:
    return int(request.metadata.get("attempt", 0))


def asks_for_stream(request: Envelope) -> bool:
    return request.extra.get("stream") is True


@dataclass(frozen=True)
class Outcome:
    """What a repeat of a request gets. It is empty for any other message."""

    reply: bytes = b""
    streamed: bytes = b""

    @property
    def size(self) -> int:
        return len(self.reply) + len(self.streamed)


class SeenMessages:
    """The newest outcomes, by a message's key. A bare task id marks a cancelled task."""

    def __init__(self) -> None:
        self._outcomes: OrderedDict[Key | str, Outcome] = OrderedDict()
        self._bytes = 0

    def get(self, key: Key | str) -> Outcome | None:
        return self._outcomes.get(key)

    def add(self, key: Key | str, outcome: Outcome) -> None:
        replaced = self._outcomes.pop(key, Outcome())
        self._outcomes[key] = outcome
        self._bytes += outcome.size - replaced.size
        while len(self._outcomes) > _REMEMBERED_MESSAGES or self._bytes > _REMEMBERED_BYTES:
            _, oldest = self._outcomes.popitem(last=False)
            self._bytes -= oldest.size
