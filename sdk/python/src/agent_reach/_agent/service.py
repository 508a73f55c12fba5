"""A running agent, from its registration to the end of its drain."""

import asyncio

from agent_reach._agent.concurrency import Changes, Jobs, call_hook
from agent_reach._agent.heartbeat import send_heartbeats
from agent_reach._agent.settings import Settings, log
from agent_reach._agent.worker import SHUTDOWN_STEP, Worker
from agent_reach._errors import ReachError

# A server's start waits this long for the first registration. After that it goes on without it.
_FIRST_TRY = 5


class Service:
    """Never deregisters, reports a fault or gives back tasks that it does not hold itself.

    Replicas share the agent's id, and any of those would harm the others.
    """

    def __init__(self, settings: Settings) -> None:
        self.worker = Worker(settings)
        self.heartbeat_now = asyncio.Event()
        self.failure: Exception | None = None
        self.changes = Changes()
        self._ready = False
        self._jobs = Jobs()
        self._drain: asyncio.Task[None] | None = None

    async def start(self) -> None:
        """Raise ReachError if the router refuses the agent. One that is away is waited for."""
        self._jobs.start(self._stay_connected())
        await self.wait_until_registered(_FIRST_TRY)
        if self.failure:
            raise self.failure

    async def wait_until_registered(self, timeout: float) -> bool:
        session = self.worker.session
        await self.changes.until(lambda: session.credentials.registered or self.failure, timeout)
        return session.credentials.registered

    def begin_drain(self) -> asyncio.Task[None]:
        if self._drain is None:
            self.worker.draining = True
            self._drain = asyncio.create_task(self.worker.drain(self.worker.settings.grace))
            self.changes.notify()
        return self._drain

    async def stop(self) -> None:
        try:
            await self.begin_drain()
        finally:
            self._jobs.cancel()
            await self._jobs.wait(SHUTDOWN_STEP)
            await self.worker.session.close()

    async def _stay_connected(self) -> None:
        try:
            await self.worker.session.register_patiently()
            self.changes.notify()
            if self.worker.settings.websocket:
                from agent_reach._agent.socket import Socket  # It needs an optional package.

                await Socket(self.worker, self.changes, self._become_ready).serve()
            else:
                await send_heartbeats(self.worker, self.heartbeat_now, self._become_ready)
        except Exception as error:
            self.failure = error
            self.changes.notify()
            expected = isinstance(error, ReachError)
            log.error("agent %s is cut off: %s", self.worker.agent_id, error, exc_info=not expected)

    def _become_ready(self) -> None:
        if not self._ready:
            self._ready = True
            # It runs beside the heartbeats, because it may send a request and wait for the reply.
            self._jobs.start(self._call_on_ready())

    async def _call_on_ready(self) -> None:
        try:
            if on_ready := self.worker.settings.on_ready:
                await call_hook(on_ready)
        except Exception:
            log.exception("on_ready failed")
