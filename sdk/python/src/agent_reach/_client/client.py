"""The two faces of the client."""

from collections.abc import AsyncGenerator, Generator
from typing import Any, Self, Unpack

import httpx

from agent_reach._client import operations
from agent_reach._client.events import StreamEvent
from agent_reach._client.network import (
    AsyncNetwork,
    BlockingNetwork,
    iterate_blocking,
    run_blocking,
)
from agent_reach._client.operations import SendFields, new_request
from agent_reach._client.record import TaskRecord
from agent_reach._client.transport import DEFAULT_RETRIES, Transport, router_key, router_url
from agent_reach._envelope import Envelope


class Client:
    """Calls a router, and blocks while it waits. Threads may share one.

    `url` and `key` default to REACH_URL and REACH_KEY. A call that meets a temporary failure is
    repeated `retries` times. Give `http` for a proxy or certificates of your own.
    """

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        retries: int = DEFAULT_RETRIES,
        http: httpx.Client | None = None,
    ) -> None:
        url, key = router_url(url), router_key(key)
        self._network = BlockingNetwork(url, http)
        self._owns_http = http is None
        self._transport = Transport(self._network, url, key, retries)

    def send(self, request: Any, **fields: Unpack[SendFields]) -> Envelope:
        """Send a question or a payload, and wait for the reply or the agent's question.

        It waits however long the task takes, so give a `timeout`, the task's deadline in seconds,
        to bound that. It raises ReachError if the request is refused or the task fails.
        """
        return run_blocking(operations.send(self._transport, new_request(request, fields)))

    def submit(self, request: Any, **fields: Unpack[SendFields]) -> Envelope:
        """Start a task, and return a receipt with its `task_id` once it is recorded."""
        return run_blocking(operations.submit(self._transport, new_request(request, fields)))

    def stream(
        self, request: Any, **fields: Unpack[SendFields]
    ) -> Generator[StreamEvent, None, None]:
        """Send a request, and yield its task's events up to the result.

        It resumes by itself after a lost connection, with no gap and no repeat. It raises
        ReachError in place of a failed result. Leaving the loop does not cancel the task.
        """
        return iterate_blocking(operations.stream(self._transport, new_request(request, fields)))

    def follow(self, task_id: str, last_event_id: str = "") -> Generator[StreamEvent, None, None]:
        """Yield a task's events as `stream` does, from the start or after an event's `id`."""
        return iterate_blocking(operations.follow(self._transport, task_id, last_event_id))

    def wait(self, task_id: str) -> TaskRecord:
        """Return a task once it has an outcome or needs input. A failed task raises nothing."""
        return run_blocking(operations.wait(self._transport, task_id))

    def task(self, task_id: str) -> TaskRecord:
        """Return a task as it is now."""
        return run_blocking(operations.task(self._transport, task_id))

    def cancel(self, task_id: str) -> TaskRecord:
        """Cancel a task and its children. One that has succeeded or failed raises CONFLICT."""
        return run_blocking(operations.cancel(self._transport, task_id))

    def close(self) -> None:
        """Close the connections, unless they belong to the `http` that was given."""
        if self._owns_http:
            self._network.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class AsyncClient:
    """`Client` for asyncio. Cancelling a call ends the wait, and the task goes on."""

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        retries: int = DEFAULT_RETRIES,
        http: httpx.AsyncClient | None = None,
    ) -> None:
        url, key = router_url(url), router_key(key)
        self._network = AsyncNetwork(url, http)
        self._owns_http = http is None
        self._transport = Transport(self._network, url, key, retries)

    async def send(self, request: Any, **fields: Unpack[SendFields]) -> Envelope:
        """Send a question or a payload, and wait for the reply or the agent's question."""
        return await operations.send(self._transport, new_request(request, fields))

    async def submit(self, request: Any, **fields: Unpack[SendFields]) -> Envelope:
        """Start a task, and return a receipt with its `task_id` once it is recorded."""
        return await operations.submit(self._transport, new_request(request, fields))

    def stream(
        self, request: Any, **fields: Unpack[SendFields]
    ) -> AsyncGenerator[StreamEvent, None]:
        """Send a request, and yield its task's events up to the result. It resumes by itself."""
        return operations.stream(self._transport, new_request(request, fields))

    def follow(self, task_id: str, last_event_id: str = "") -> AsyncGenerator[StreamEvent, None]:
        """Yield a task's events as `stream` does, from the start or after an event's `id`."""
        return operations.follow(self._transport, task_id, last_event_id)

    async def wait(self, task_id: str) -> TaskRecord:
        """Return a task once it has an outcome or needs input. A failed task raises nothing."""
        return await operations.wait(self._transport, task_id)

    async def task(self, task_id: str) -> TaskRecord:
        """Return a task as it is now."""
        return await operations.task(self._transport, task_id)

    async def cancel(self, task_id: str) -> TaskRecord:
        """Cancel a task and its children. One that has succeeded or failed raises CONFLICT."""
        return await operations.cancel(self._transport, task_id)

    async def aclose(self) -> None:
        """Close the connections, unless they belong to the `http` that was given."""
        if self._owns_http:
            await self._network.http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()
