"""Runs the user's functions, of whichever kind, and the worker's own background jobs."""

import asyncio
import concurrent.futures
import contextlib
import contextvars
import inspect
import threading
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


def is_async(function: Callable[..., object]) -> bool:
    """Report whether a function belongs on the event loop. It looks through decorators."""
    forms = (function, inspect.unwrap(function), type(function).__call__)
    return any(inspect.iscoroutinefunction(f) or inspect.isasyncgenfunction(f) for f in forms)


async def in_thread(function: Callable[[], T]) -> T:
    """Run a blocking function in a thread of its own.

    A pool would let parents that wait hold the threads that their sub-requests need. It would
    also keep the process from exiting while a handler hangs.
    """
    outcome: concurrent.futures.Future[T] = concurrent.futures.Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(function())
        except (SystemExit, StopIteration) as error:  # An event loop cannot pass these on.
            outcome.set_exception(RuntimeError(f"the function raised {error!r}"))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True).start()
    return await asyncio.wrap_future(outcome)


async def call_hook(hook: Callable[..., object], *arguments: object) -> object:
    result = hook(*arguments) if is_async(hook) else await in_thread(lambda: hook(*arguments))
    return await result if inspect.isawaitable(result) else result


class Changes:
    """Lets coroutines wait until a condition holds. Whoever changes its inputs calls `notify`."""

    def __init__(self) -> None:
        self._changed = asyncio.Event()

    def notify(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    async def until(self, condition: Callable[[], object], timeout: float | None = None) -> bool:
        """Return False if the time ran out first."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while not condition():
                    await self._changed.wait()
        return bool(condition())


class Jobs:
    """Holds background tasks, since the event loop itself keeps only weak references."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()

    def start(self, job: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(job)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def wait(self, timeout: float | None) -> bool:
        """Wait for all tasks, also those that start meanwhile. Return False if time ran out."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while self._tasks:
                    await asyncio.wait(self._tasks)
        return not self._tasks

    async def end(self, timeout: float) -> None:
        """Wait for the tasks, and cancel those that outlast the time."""
        await self.wait(timeout)
        self.cancel()
        await self.wait(None)

    def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()
