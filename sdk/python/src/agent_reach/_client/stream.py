"""Reads a task's events over as many connections as that takes."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

import httpx
from httpx_sse import ServerSentEvent

from agent_reach._backoff import Backoff
from agent_reach._client.events import ResultEvent, StreamEvent, TaskEvent, read_event
from agent_reach._client.transport import (
    Call,
    Transport,
    is_worth_repeating,
    not_from_router,
    task_path,
)
from agent_reach._errors import ReachError, error_in, unreachable

_EVENT_STREAM = "text/event-stream"
# This is three of the router's keep-alives, and more than API Gateway may hold a stream back.
_LONGEST_SILENCE = 45
# A stream that has begun waits this long for its router, which outlasts a restart.
_LONGEST_OUTAGE = 120
# A person is usually waiting for the next word.
_LONGEST_PAUSE = 3


class Stream:
    def __init__(
        self,
        transport: Transport,
        *,
        opening: Call | None = None,
        task_id: str = "",
        last_event_id: str = "",
    ) -> None:
        """`opening` makes the task. It is sent until an event has named the task."""
        self._transport = transport
        self._network = transport.network
        self._opening = opening
        self._task_id = task_id
        self._last_event_id = last_event_id.strip()
        self._last_contact: float | None = None

    async def events(self) -> AsyncGenerator[StreamEvent, None]:
        backoff = Backoff(_LONGEST_PAUSE)
        failures = 0
        while True:
            began, resumed_after = self._network.now(), self._last_event_id
            try:
                async with aclosing(self._connect()) as events:
                    async for event in events:
                        if isinstance(event, ResultEvent) and event.reply.msg_type == "error":
                            failure = error_in(event.reply)
                            break
                        yield event
                    else:
                        return
            except ReachError as error:
                failures += 1
                if not self._may_resume(error, failures):
                    error.task_id = error.task_id or self._task_id
                    raise
                # A host that buffers ends each stream after a while. That has been pause enough.
                pause = backoff.next() - (self._network.now() - began)
                if self._last_event_id != resumed_after:
                    pause = 0
                    backoff.reset()
                await self._network.sleep(max(pause, error.retry_after))
            else:
                raise failure

    def _may_resume(self, error: ReachError, failures: int) -> bool:
        if not is_worth_repeating(error):
            return False
        if self._last_contact is None:  # A wrong URL should fail soon.
            return failures <= self._transport.retries
        return self._network.now() - self._last_contact < _LONGEST_OUTAGE

    def _next_call(self) -> Call:
        call = self._opening
        if self._task_id or call is None:
            call = Call("GET", task_path(self._task_id) + "/stream")
        headers = {"Accept": _EVENT_STREAM}
        if self._last_event_id:
            headers["Last-Event-ID"] = self._last_event_id
        return replace(call, headers=headers, silence=_LONGEST_SILENCE)

    async def _connect(self) -> AsyncGenerator[StreamEvent, None]:
        """Yield the events of one connection. Raise an error unless the stream is over."""
        async with self._transport.open(self._next_call()) as response:
            if response.status_code == httpx.codes.NO_CONTENT and self._last_event_id:
                return  # The last event was the outcome.
            media_type = response.headers.get("Content-Type", "").partition(";")[0]
            if not response.is_success or media_type != _EVENT_STREAM:
                await self._transport.read(response)
                raise not_from_router(response, b"")
            try:
                async with aclosing(self._network.events(response)) as raw_events:
                    async for raw in raw_events:
                        if event := self._take(raw):
                            yield event
                        if isinstance(event, ResultEvent):
                            return
            finally:
                if self._task_id:
                    self._last_contact = self._network.now()
        raise unreachable("the stream ended before its result")

    def _take(self, raw: ServerSentEvent) -> StreamEvent | None:
        """Read an event, and note how far the stream has come."""
        try:
            event = read_event(raw)
        except ValueError as error:
            message = f"the stream's {raw.event} event cannot be read: {error}"
            raise unreachable(message, retryable=False) from error
        self._last_event_id = raw.id or self._last_event_id
        if isinstance(event, TaskEvent):
            self._task_id = event.task_id
        return event
