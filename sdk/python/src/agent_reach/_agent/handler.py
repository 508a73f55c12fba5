"""Calls a handler: a function, a coroutine, a generator or an async generator."""

import asyncio
import inspect
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Generator, Iterator
from typing import Any

from agent_reach._agent.concurrency import in_thread, is_async
from agent_reach._agent.execution import Execution
from agent_reach._agent.reply import HandOff, InputRequired, invalid_result
from agent_reach._agent.task import AsyncTask, Task
from agent_reach._envelope import Envelope

# An async generator cannot return a value, so any generator may yield one of these as its result.
_RESULTS = (InputRequired, HandOff, Envelope)


async def call_handler(handler: Callable[[Any], object], execution: Execution) -> object:
    """Return the handler's result, after writing to the task whatever text it yields."""
    task: Task | AsyncTask
    if is_async(handler):
        task = AsyncTask(execution)
        result = handler(task)
    else:
        task = Task(execution)
        result = await in_thread(lambda: handler(task))
    if inspect.isawaitable(result) or isinstance(result, AsyncIterator):
        result = await execution.until_stopped(_run_async(result, task))
    if isinstance(result, Iterator):
        return await in_thread(lambda: _write_blocking(result, task))
    return result


async def _run_async(result: object, task: Task | AsyncTask) -> object:
    try:
        if inspect.isawaitable(result):
            result = await result
        return await _write_async(result, task) if isinstance(result, AsyncIterator) else result
    except SystemExit as error:  # It would end the event loop, and every other task with it.
        raise RuntimeError(f"the handler raised {error!r}") from error


async def _write_async(pieces: AsyncIterator[object], task: Task | AsyncTask) -> object:
    try:
        async for piece in pieces:
            if isinstance(piece, _RESULTS):
                return piece
            _write(piece, task)
            await asyncio.sleep(0)  # A generator that never waits must still let its text out.
        return None
    finally:
        if isinstance(pieces, AsyncGenerator):
            await pieces.aclose()


def _write_blocking(pieces: Iterator[object], task: Task | AsyncTask) -> object:
    try:
        while not isinstance(piece := next(pieces), _RESULTS):
            _write(piece, task)
        return piece
    except StopIteration as end:
        return end.value
    finally:
        if isinstance(pieces, Generator):
            pieces.close()


def _write(piece: object, task: Task | AsyncTask) -> None:
    # Model libraries give None for a chunk without text.
    if not isinstance(piece, str | None):
        kind = type(piece).__name__
        raise invalid_result(f"it yielded a {kind}, not str, InputRequired, HandOff or Envelope")
    task.write(piece or "")
