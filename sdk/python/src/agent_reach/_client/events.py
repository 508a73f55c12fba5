"""The events of a stream. Each has an `id`, after which `follow` can go on."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from httpx_sse import ServerSentEvent

from agent_reach._envelope import Envelope
from agent_reach._json import decode_object, first_text


@dataclass(frozen=True)
class TaskEvent:
    """Comes first, and names the task."""

    task_id: str
    correlation_id: str
    trace_id: str
    id: str = ""
    type: Literal["task"] = "task"


@dataclass(frozen=True)
class StatusEvent:
    """A change of state or agent, or the agent's progress report in `payload`."""

    status: str
    agent: str
    payload: Any
    detail: str
    id: str = ""
    type: Literal["status"] = "status"


@dataclass(frozen=True)
class DeltaEvent:
    """The next piece of the answer."""

    text: str
    id: str = ""
    type: Literal["delta"] = "delta"


@dataclass(frozen=True)
class ResetEvent:
    """Discard the text so far, because a retry, fallback or hand-off starts again."""

    reason: str
    id: str = ""
    type: Literal["reset"] = "reset"


@dataclass(frozen=True)
class ResultEvent:
    """Comes last, with the reply or the agent's question. The deltas were its preview."""

    reply: Envelope
    id: str = ""
    type: Literal["result"] = "result"


StreamEvent: TypeAlias = TaskEvent | StatusEvent | DeltaEvent | ResetEvent | ResultEvent


def read_event(raw: ServerSentEvent) -> StreamEvent | None:
    """Return None for a type that a later router may add. Raise ValueError for a broken event."""
    if raw.event not in {"task", "status", "delta", "reset", "result"}:
        return None
    data = decode_object(raw.data)

    def text(name: str) -> str:
        return first_text(data, name)

    match raw.event:
        case "task":
            return TaskEvent(text("task_id"), text("correlation_id"), text("trace_id"), raw.id)
        case "status":
            payload = data.get("payload")
            return StatusEvent(text("status"), text("agent"), payload, text("detail"), raw.id)
        case "delta":
            return DeltaEvent(text("text"), raw.id)
        case "reset":
            return ResetEvent(text("reason"), raw.id)
        case _:
            return ResultEvent(Envelope.from_dict(data), raw.id)
