"""Runs an agent as an AWS Lambda function."""

import asyncio
import weakref
from typing import Any, Protocol

from agent_reach._agent.reply import failure_of
from agent_reach._agent.settings import Settings
from agent_reach._agent.worker import Worker
from agent_reach._envelope import Envelope
from agent_reach._errors import ReachError

# The handler is stopped this long before Lambda would end the invocation, to get a reply out.
_TIME_TO_REPLY = 0.5


class LambdaContext(Protocol):
    def get_remaining_time_in_millis(self) -> int: ...


class Function:
    def __init__(self, settings: Settings) -> None:
        self._worker = Worker(settings, serverless=True)
        # One loop serves all invocations, since async clients stay bound to their first loop.
        # It runs only during an invocation.
        self._loop = asyncio.new_event_loop()
        weakref.finalize(self, self._loop.close)

    def invoke(self, event: Any, context: LambdaContext | None) -> dict[str, Any]:
        try:
            if not isinstance(event, dict) or not event.keys() & {"payload", "msg_type"}:
                raise ValueError("it has neither a payload nor a msg_type")
            message = Envelope.from_dict(event)
        except ValueError as error:
            reason = f"the event is not an envelope: {error}"
            return failure_of(ReachError("INVALID_ENVELOPE", reason)).to_dict()
        seconds = context.get_remaining_time_in_millis() / 1000 if context else None
        return self._loop.run_until_complete(self._answer(message, seconds)).to_dict()

    async def _answer(self, message: Envelope, seconds: float | None) -> Envelope:
        worker = self._worker
        answer = asyncio.create_task(worker.answer(message))
        await asyncio.sleep(0)  # This lets the execution start, so that there is one to wait for.
        reason = f"agent {worker.agent_id} ran out of time in its function"
        out_of_time = ReachError("AGENT_TIMEOUT", reason, retryable=worker.settings.idempotent)
        limit = None if seconds is None else max(seconds - _TIME_TO_REPLY, seconds / 2)
        if not await worker.jobs.wait(limit):
            worker.stop_handlers(out_of_time)
            await answer
            await worker.jobs.end(_TIME_TO_REPLY / 2)
        return await answer
