"""The agent's credentials, and its calls to the router."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import TypeVar

from agent_reach._agent.settings import Settings, log
from agent_reach._backoff import Backoff
from agent_reach._client.network import AsyncNetwork
from agent_reach._client.transport import Transport, post
from agent_reach._envelope import Envelope
from agent_reach._errors import ReachError, RouterUnreachableError, unreachable

T = TypeVar("T")


@dataclass(frozen=True)
class Credentials:
    """The result of one registration. Before the first, `transport` has the agent's key."""

    transport: Transport
    signing_secret: str = field(default="", repr=False)
    heartbeat_interval: float = 0
    socket_url: str = ""

    @property
    def registered(self) -> bool:
        return bool(self.signing_secret)


class Session:
    """Registers, and does so again when the router no longer takes the agent's token."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._network = AsyncNetwork(settings.url)
        self._with_key = Transport(self._network, settings.url, settings.key)
        self._registering = asyncio.Lock()
        self.credentials = Credentials(self._with_key)

    async def register(self, outdated: Credentials) -> None:
        """Try once, unless another caller has replaced the outdated credentials meanwhile."""
        async with self._registering:
            if self.credentials is not outdated:
                return
            once = replace(self._with_key, retries=0)
            _, answer = await once.call(post("/register", self._settings.registration))
            if not (answer.get("token") and answer.get("signing_secret")):
                message = f"{self._settings.url} did not answer a registration as a router does"
                raise unreachable(message, retryable=False)
            self.credentials = Credentials(
                replace(self._with_key, key=answer["token"]),
                answer["signing_secret"],
                answer["heartbeat_interval"],
                answer.get("socket_url", ""),
            )
            log.info("agent %s has registered at %s", self._settings.id, self._settings.url)

    async def register_patiently(self) -> None:
        """Wait for a router that is not up. Raise ReachError if it refuses the agent."""
        backoff = Backoff()
        while not self.credentials.registered:
            try:
                await self.register(self.credentials)
            except ReachError as error:
                if not error.retryable:
                    raise
                log.warning("agent %s is waiting for the router: %s", self._settings.id, error)
                await asyncio.sleep(max(backoff.next(), error.retry_after))

    async def call(self, operation: Callable[[Transport], Awaitable[T]]) -> T:
        """Run an operation as the agent. If the token is refused, register and run it again."""
        backoff = Backoff()
        pause = 0.0
        while True:
            credentials = self.credentials
            try:
                return await operation(credentials.transport)
            except ReachError as error:
                if not _refuses_token(error, credentials):
                    raise
            await asyncio.sleep(pause)
            await self.register(credentials)
            pause = backoff.next()  # Even a new token is refused if a rotation comes just after it.

    async def outlast_outage(self, action: Callable[[], Awaitable[T]]) -> T:
        """Repeat an action while the router is away, so that its restart does not fail a task.

        An agent that never registered does not wait, since its URL may be wrong.
        """
        backoff = Backoff()
        while True:
            try:
                return await action()
            except RouterUnreachableError as error:
                if not (error.retryable and self.credentials.registered):
                    raise
                log.warning("a task of %s is waiting for the router: %s", self._settings.id, error)
                await asyncio.sleep(max(backoff.next(), error.retry_after))

    async def post_event(self, message: Envelope) -> None:
        call = post("/events", message.to_dict())
        await self.call(lambda transport: transport.call(call))

    async def close(self) -> None:
        await self._network.http.aclose()


def _refuses_token(error: ReachError, credentials: Credentials) -> bool:
    # A refusal with a task_id comes from another agent, and says nothing of this one's token.
    return error.code == "UNAUTHENTICATED" and not error.task_id and credentials.registered
