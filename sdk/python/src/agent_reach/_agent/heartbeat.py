"""Tells the router that the agent lives, and whether it is well."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Any

from agent_reach._agent.concurrency import call_hook
from agent_reach._agent.settings import log
from agent_reach._agent.worker import Worker
from agent_reach._client.transport import post
from agent_reach._errors import ReachError

_HEALTH_TIMEOUT = 10
_LONGEST_DETAIL = 1000


async def next_heartbeat(worker: Worker) -> dict[str, Any]:
    heartbeat = {"id": worker.agent_id, "load": worker.load}
    if worker.draining:
        # Replicas share a status, so one that stops keeps quiet about its own.
        return heartbeat
    if worker.settings.health and (fault := await _find_fault(worker.settings.health)):
        return heartbeat | {"status": "fault", "detail": fault[:_LONGEST_DETAIL]}
    return heartbeat | {"status": "ok"}


async def _find_fault(health: Callable[[], object]) -> str | None:
    try:
        async with asyncio.timeout(_HEALTH_TIMEOUT):
            return "the health check failed" if await call_hook(health) is False else None
    except Exception as error:
        return str(error) or f"the health check raised {type(error).__name__}"


async def send_heartbeats(worker: Worker, hurry: asyncio.Event, ready: Callable[[], None]) -> None:
    """Send heartbeats over HTTP, until the router refuses the agent for good."""
    while True:
        try:
            await _send_heartbeat(worker)
            ready()
        except ReachError as error:
            # A proxy's answer does not show what the router thinks of the agent.
            if error.envelope and not error.retryable:
                raise
            log.warning("a heartbeat of agent %s failed: %s", worker.agent_id, error)
        interval = worker.session.credentials.heartbeat_interval
        shortest_pause = min(interval, 1)  # Forged calls must not cause a flood of heartbeats.
        await asyncio.sleep(shortest_pause)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(interval - shortest_pause):
                await hurry.wait()
        hurry.clear()


async def _send_heartbeat(worker: Worker) -> None:
    session, credentials = worker.session, worker.session.credentials
    call = post("/heartbeat", await next_heartbeat(worker))
    try:
        await session.call(lambda router: router.call(call))
    except ReachError as error:
        if error.code != "AGENT_NOT_FOUND":
            raise
        await session.register(credentials)
