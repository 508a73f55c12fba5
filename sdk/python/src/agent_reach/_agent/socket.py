"""Takes the router's messages over a WebSocket, and sends heartbeats on it.

Answers go to POST /events, which needs no chunks and works after the connection has closed.
"""

import asyncio
import time
from collections.abc import Callable

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import InvalidStatus, WebSocketException

from agent_reach._agent.concurrency import Changes, Jobs
from agent_reach._agent.frames import Assembler
from agent_reach._agent.heartbeat import next_heartbeat
from agent_reach._agent.messages import kind_of
from agent_reach._agent.settings import log
from agent_reach._agent.worker import Worker
from agent_reach._backoff import Backoff
from agent_reach._client.network import is_local
from agent_reach._envelope import Envelope
from agent_reach._errors import ReachError
from agent_reach._json import decode_object, encode

# This stays well under the ten idle minutes after which API Gateway closes a connection.
_LONGEST_HEARTBEAT_INTERVAL = 300
# Once this many notices wait for a slow on_notice, reading from the router pauses.
_MAX_QUEUED_NOTICES = 1024
# A connection that lasted this long was healthy, so the next is tried without a long pause.
_HEALTHY_AGE = 60
# These ask for a new registration. 409 means that the id has since got another format.
_OUTDATED = {401, 404, 409}


class Socket:
    def __init__(self, worker: Worker, changes: Changes, ready: Callable[[], None]) -> None:
        self._worker = worker
        self._changes = changes
        self._ready = ready
        self._notices: asyncio.Queue[Envelope] = asyncio.Queue(_MAX_QUEUED_NOTICES)

    async def serve(self) -> None:
        """Stay connected. Raise ReachError if the router refuses the agent for good."""
        passing = asyncio.create_task(self._pass_on_notices())
        backoff = Backoff()
        try:
            while not self._worker.draining:
                began = time.monotonic()
                try:
                    await self._connect_and_read()
                except (OSError, WebSocketException, ReachError) as error:
                    if isinstance(error, ReachError) and error.envelope and not error.retryable:
                        raise
                    log.warning("agent %s is not connected: %r", self._worker.agent_id, error)
                if time.monotonic() - began > _HEALTHY_AGE:
                    backoff.reset()
                await asyncio.sleep(backoff.next())
            await self._notices.join()
        finally:
            passing.cancel()

    async def _connect_and_read(self) -> None:
        session = self._worker.session
        credentials = session.credentials
        headers = {"Authorization": f"Bearer {credentials.transport.key}"}
        try:
            connection = await connect(
                credentials.socket_url,
                additional_headers=headers,
                proxy=None if is_local(credentials.socket_url) else True,
            )
        except InvalidStatus as error:
            if error.response.status_code not in _OUTDATED:
                raise
            await session.register(credentials)
            return
        jobs = Jobs()
        jobs.start(self._send_heartbeats(connection))
        jobs.start(self._close_at_drain(connection))
        try:
            await self._read(connection)
        finally:
            jobs.cancel()
            await connection.close()

    async def _close_at_drain(self, connection: ClientConnection) -> None:
        await self._changes.until(lambda: self._worker.draining)
        await connection.close()

    async def _send_heartbeats(self, connection: ClientConnection) -> None:
        interval = self._worker.session.credentials.heartbeat_interval
        try:
            while True:
                frame = {"type": "heartbeat", "heartbeat": await next_heartbeat(self._worker)}
                await connection.send(encode(frame).decode())
                await (await connection.ping())  # The pong shows that the router is reading.
                self._ready()
                await asyncio.sleep(min(interval, _LONGEST_HEARTBEAT_INTERVAL))
        except WebSocketException:
            return  # The reader meets the same end, and reports it.

    async def _read(self, connection: ClientConnection) -> None:
        assembler = Assembler()
        async for data in connection:
            try:
                if envelope := assembler.add(decode_object(data)):
                    await self._receive(Envelope.from_dict(envelope))
            except ValueError as error:
                log.warning("agent %s did not use a frame: %s", self._worker.agent_id, error)

    async def _receive(self, message: Envelope) -> None:
        match kind_of(message):
            case "work":
                self._worker.begin(message)
            case "cancel":
                self._worker.cancel(message.task_id)
            case "notice":
                await self._notices.put(message)

    async def _pass_on_notices(self) -> None:
        while True:
            await self._worker.notify(await self._notices.get())
            self._notices.task_done()
