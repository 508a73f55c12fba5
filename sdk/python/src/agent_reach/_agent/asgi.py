"""Takes the router's calls over HTTP, under any ASGI server."""

import asyncio
import time
from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any

from agent_reach._agent.reply import OK, failure_of
from agent_reach._agent.service import Service
from agent_reach._agent.worker import DrainingError, Worker
from agent_reach._envelope import Envelope
from agent_reach._errors import ReachError, SignatureError
from agent_reach._json import MAX_ENVELOPE_BYTES, decode_object, encode
from agent_reach._signature import verify

Scope = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[MutableMapping[str, Any]]]
Send = Callable[[MutableMapping[str, Any]], Awaitable[None]]

# This leaves space for the largest envelope and for what the router adds to it.
_MAX_BODY_BYTES = 2 * MAX_ENVELOPE_BYTES
_BODY_TIMEOUT = 60
# The router may call as soon as it has the registration, before its answer to that is here.
_REGISTRATION_WAIT = 2


class Response:
    """The answer to one call. It is plain JSON, unless a piece comes before the reply."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self._streaming = False

    async def piece(self, text: str) -> None:
        if not self._streaming:
            self._streaming = True
            # The second header keeps nginx from holding the pieces back.
            await self._start(200, {"content-type": "text/event-stream", "x-accel-buffering": "no"})
        await self._body(_event("delta", {"text": text}), more=True)

    async def reply(self, reply: Envelope, status: int = 200) -> None:
        if self._streaming:
            await self._body(_event("result", reply.to_dict()))
        else:
            await self._start(status, {"content-type": "application/json"})
            await self._body(encode(reply.to_dict()))

    async def unavailable(self, reason: str) -> None:
        """Refuse with a 503 that is no error envelope, which costs a queued task no attempt."""
        await self._start(503, {"content-type": "text/plain", "connection": "close"})
        await self._body(reason.encode())

    async def _start(self, status: int, headers: dict[str, str]) -> None:
        encoded = [(name.encode(), value.encode()) for name, value in headers.items()]
        await self._send({"type": "http.response.start", "status": status, "headers": encoded})

    async def _body(self, body: bytes, *, more: bool = False) -> None:
        await self._send({"type": "http.response.body", "body": body, "more_body": more})


def _event(name: str, data: object) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (name.encode(), encode(data))


async def serve_http(service: Service, scope: Scope, receive: Receive, send: Send) -> None:
    response = Response(send)
    if not await service.wait_until_registered(_REGISTRATION_WAIT) or service.failure:
        await response.unavailable("the agent is not registered with its router")
    elif scope["method"] == "POST":
        await _serve_call(service, scope, receive, response)
    elif service.worker.draining:
        await response.unavailable("the agent is shutting down")
    else:
        await response.reply(OK)  # This is for a health check.


async def _serve_call(service: Service, scope: Scope, receive: Receive, response: Response) -> None:
    headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
    try:
        body = await _read_body(receive)
        verify(service.worker.session.credentials.signing_secret, headers, body, now=time.time())
        message = Envelope.from_dict(decode_object(body))
    except (ConnectionError, TimeoutError):
        await response.unavailable("the request's body broke off")
    except ReachError as error:
        await response.reply(failure_of(error), 413)
    except SignatureError as error:
        # After a rotation, an early heartbeat fetches the new secret in time for the retry.
        service.heartbeat_now.set()
        reason = f"this agent takes only calls that its router signed: {error}"
        await response.reply(failure_of(ReachError("UNAUTHENTICATED", reason, retryable=True)), 401)
    except ValueError as error:
        reason = f"the message cannot be read: {error}"
        await response.reply(failure_of(ReachError("INVALID_ENVELOPE", reason)), 400)
    else:
        await _answer_until_hang_up(service.worker, message, receive, response)


async def _read_body(receive: Receive) -> bytes:
    body = bytearray()
    async with asyncio.timeout(_BODY_TIMEOUT):
        while True:
            event = await receive()
            if event["type"] == "http.disconnect":
                raise ConnectionError
            body += event.get("body", b"")
            if len(body) > _MAX_BODY_BYTES:
                reason = f"the body is over the limit of {_MAX_BODY_BYTES} bytes"
                raise ReachError("TOO_LARGE", reason)
            if not event.get("more_body"):
                return bytes(body)


async def _answer_until_hang_up(
    worker: Worker, message: Envelope, receive: Receive, response: Response
) -> None:
    answer = asyncio.create_task(worker.answer(message, response.piece))
    hang_up = asyncio.ensure_future(receive())  # After the body, only a disconnect can come.
    try:
        await asyncio.wait([answer, hang_up], return_when=asyncio.FIRST_COMPLETED)
        if answer.done():
            await response.reply(answer.result())
        else:
            worker.hung_up(message)
    except DrainingError:
        await response.unavailable("the agent is shutting down")
    except OSError:  # Some servers tell of a disconnect by failing a write.
        worker.hung_up(message)
    except asyncio.CancelledError:
        # A server that tires of waiting would answer 500, which fails the task for good.
        if worker.draining and not answer.done():
            await response.reply(failure_of(worker.interruption()))
        raise
    finally:
        answer.cancel()
        hang_up.cancel()
