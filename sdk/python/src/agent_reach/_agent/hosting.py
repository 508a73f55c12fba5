"""The ways to keep an agent running: in a server of its own, or in someone else's."""

import asyncio
import contextlib
import functools
import ipaddress
import math
import signal
import socket
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import replace
from types import FrameType

import uvicorn

from agent_reach._agent.asgi import Receive, Send, serve_http
from agent_reach._agent.service import Service
from agent_reach._agent.settings import Settings
from agent_reach._agent.worker import SHUTDOWN_STEP

# This outlasts the router's idle connections, so that it is the router that closes them.
_KEEP_ALIVE = 300
# After the port has closed, open connections get this long to bring a request and be refused.
_LAST_CALLS = 0.1


@contextlib.asynccontextmanager
async def running(settings: Settings) -> AsyncIterator[Service]:
    service = Service(settings)
    try:
        await service.start()
        yield service
    finally:
        await service.stop()


async def serve_lifespan(
    lifespan: contextlib.AbstractAsyncContextManager[None], receive: Receive, send: Send
) -> None:
    phase = "startup"
    await receive()
    try:
        async with lifespan:
            await send({"type": "lifespan.startup.complete"})
            phase = "shutdown"
            await receive()
    except Exception as error:
        await send({"type": f"lifespan.{phase}.failed", "message": str(error)})
    else:
        await send({"type": "lifespan.shutdown.complete"})


@contextlib.contextmanager
def also_on_sigterm(action: Callable[[], object]) -> Iterator[None]:
    """Run an action when the server's own handler of SIGTERM runs.

    ASGI tells an app of a shutdown only after its open calls have ended. The grace time must
    start at the signal, or the process may be killed before it has given its tasks back.
    """
    server_handler = signal.getsignal(signal.SIGTERM)
    if not callable(server_handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    loop = asyncio.get_running_loop()

    def handle(number: int, frame: FrameType | None) -> None:
        loop.call_soon_threadsafe(action)
        server_handler(number, frame)

    signal.signal(signal.SIGTERM, handle)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, server_handler)


async def serve(settings: Settings, host: str, port: int) -> None:
    """Serve until cancelled, and then drain. Raise ReachError if the router refuses the agent."""
    async with contextlib.AsyncExitStack() as stack:
        listener = None
        if not settings.websocket:
            listener = stack.enter_context(_listen(settings, host, port))
            settings = _with_endpoint(settings, host, listener.getsockname()[1])
        service = await stack.enter_async_context(running(settings))
        if listener:
            await stack.enter_async_context(_http_server(service, listener))
        await service.changes.until(lambda: service.failure)
        assert service.failure
        raise service.failure


async def serve_until_signal(settings: Settings, host: str, port: int) -> None:
    serving = asyncio.create_task(serve(settings, host, port))
    loop = asyncio.get_running_loop()

    def stop(number: int, frame: FrameType | None) -> None:
        signal.signal(number, signal.SIG_DFL)  # A second signal ends the process at once.
        loop.call_soon_threadsafe(serving.cancel)

    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, number, signal.signal(number, stop))
        await asyncio.wait([serving])
    if not serving.cancelled():
        serving.result()


def _listen(settings: Settings, host: str, port: int) -> socket.socket:
    has_endpoint = "endpoint" in settings.registration
    if has_endpoint and not port:
        raise ValueError("with an endpoint, give the port that it leads to")
    if not has_endpoint and _is_unspecified(host):
        raise ValueError(f"{host!r} names no host, so give the agent an endpoint")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family, backlog=2048)
    # Connections inherit this. Without it, a reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _is_unspecified(host: str) -> bool:
    try:
        return ipaddress.ip_address(host or "0.0.0.0").is_unspecified
    except ValueError:
        return False


def _with_endpoint(settings: Settings, host: str, port: int) -> Settings:
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    return replace(settings, registration={"endpoint": f"http://{address}"} | settings.registration)


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # Signals belong to the program that serves the agent.

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # To close a connection whose request is on its way would look as if the agent had acted.
        for server in self.servers:
            server.close()
        await asyncio.sleep(_LAST_CALLS)
        await super().shutdown(sockets)


@contextlib.asynccontextmanager
async def _http_server(service: Service, listener: socket.socket) -> AsyncIterator[None]:
    config = uvicorn.Config(
        functools.partial(serve_http, service),
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        timeout_keep_alive=_KEEP_ALIVE,
        timeout_graceful_shutdown=math.ceil(service.worker.settings.grace) + 2 * SHUTDOWN_STEP,
    )
    server = _Server(config)
    serving = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        # The port closes at once, so that a load balancer turns to the other replicas.
        service.begin_drain()
        server.should_exit = True
        await serving
