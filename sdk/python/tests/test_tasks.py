"""Streams, progress, cancels and sub-requests, through a real router."""

import asyncio
import contextlib
import queue
import threading

import pytest
from harness import ADMIN_KEY, PATIENCE, eventually, text_of

from agent_reach import Agent, DeltaEvent, ReachError, StatusEvent


def shout(task):
    yield task.text.upper()


@pytest.mark.parametrize("accepts", [False, True])
def test_text_is_read_while_the_handler_still_runs(serve, client, format, accepts):
    was_read = threading.Event()

    def write(task):
        if accepts:
            task.accept()
        yield "It\n\narrives\u2028"
        assert was_read.wait(PATIENCE)
        yield " 明天."

    events = []
    for event in client.stream("When?", receiver=serve(write, format=format)):
        events.append(event)
        if isinstance(event, DeltaEvent):
            was_read.set()
    assert text_of(events) == events[-1].reply.text == "It\n\narrives\u2028 明天."


def test_text_that_was_cut_short_never_passes_as_whole(serve, client):
    def flood(task):
        with contextlib.suppress(ReachError):
            while True:
                task.write("x" * 100_000)

    with pytest.raises(ReachError, match=r"INVALID_RESPONSE: .*1 MiB"):
        client.send("?", receiver=serve(flood))


def stops_quietly(task):
    task.write("The first half")
    eventually(lambda: task.cancelled)


async def stops_quietly_async(task):
    task.write("The first half")
    with contextlib.suppress(asyncio.CancelledError):
        await asyncio.Event().wait()


@pytest.mark.parametrize("handler", [stops_quietly, stops_quietly_async])
def test_a_handler_that_returns_because_it_was_stopped_has_not_succeeded(router, handler):
    agent = Agent("slow", url=router.url)
    agent.handler(handler)
    reply = agent.lambda_handler({"task_id": "t_1", "timeout": 0.05, "payload": {}})
    assert reply["payload"].get("error_code") == "TASK_EXPIRED"


def report(task):
    task.progress("half way")
    task.progress({"percent": 90})
    return "Done"


async def report_async(task):
    await task.progress("half way")
    await task.progress({"percent": 90})
    return "Done"


@pytest.mark.parametrize("handler", [report, report_async])
def test_progress_reaches_the_sender(serve, client, format, handler):
    agent = serve(handler, format=format)
    assert client.send("?", receiver=agent).text == "Done"
    events = list(client.stream("?", receiver=agent))
    reports = [e.payload for e in events if isinstance(e, StatusEvent) and e.status == "running"]
    assert reports == [
        {"message": "half way", "status": "running"},
        {"percent": 90, "status": "running"},
    ]


class Endless:
    """Handlers that end only when they are stopped, and tell what stopped them."""

    def __init__(self):
        self.started = threading.Event()
        self.causes = queue.Queue()

    @contextlib.contextmanager
    def watching(self, task):
        self.started.set()
        try:
            yield
        finally:
            with pytest.raises(ReachError) as raised:
                task.raise_if_cancelled()
            self.causes.put((task.cancelled, raised.value.code))

    def function(self, task):
        with self.watching(task):
            task.sleep(PATIENCE)

    def generator(self, task):
        with self.watching(task):
            while not threading.Event().wait(0.01):
                yield "."

    async def coroutine(self, task):
        with self.watching(task):
            await asyncio.Event().wait()

    async def async_generator(self, task):
        with self.watching(task):
            yield "."
            await asyncio.Event().wait()


@pytest.mark.parametrize("kind", ["function", "generator", "coroutine", "async_generator"])
def test_a_cancel_stops_the_handler(serve, client, format, kind):
    endless = Endless()
    receipt = client.submit("?", receiver=serve(getattr(endless, kind), format=format))
    assert endless.started.wait(PATIENCE)
    assert client.cancel(receipt.task_id).status == "cancelled"
    assert endless.causes.get(timeout=PATIENCE) == (True, "TASK_CANCELLED")
    assert client.wait(receipt.task_id).error.code == "TASK_CANCELLED"


@pytest.mark.parametrize("kind", ["function", "coroutine"])
def test_the_deadline_stops_the_handler(router, kind):
    endless = Endless()
    agent = Agent("slow", url=router.url)
    agent.handler(getattr(endless, kind))
    reply = agent.lambda_handler({"task_id": "t_1", "timeout": 0.05, "payload": {}})
    assert reply["payload"]["error_code"] == "TASK_EXPIRED"
    assert endless.causes.get_nowait() == (True, "TASK_EXPIRED")


def test_a_retry_joins_the_handler_that_still_runs(serve, client, format):
    calls, finish = [], threading.Event()

    def slow(task):
        calls.append(task.task_id)
        yield "Almost "
        assert finish.wait(PATIENCE)
        yield "there"

    agent = serve(slow, format=format, timeout=2)
    events = []
    for event in client.stream("?", receiver=agent):
        events.append(event)
        if event.type == "delta" and any(seen.type == "reset" for seen in events):
            finish.set()
    assert (text_of(events), len(calls)) == ("Almost there", 1)


def test_a_sub_request_is_a_child_of_its_task(serve, client, router, format):
    def describe(task):
        return {"parent": task.envelope.parent_task_id, "from": task.sender, "text": task.text}

    child = serve(describe)

    def ask(task):
        return task.send(child, "stock?").payload

    async def ask_async(task):
        return await task.send(child, "stock?")

    for handler in (ask, ask_async):
        parent = serve(handler, format=format)
        reply = client.send("?", receiver=parent)
        assert reply.payload == {"parent": reply.task_id, "from": parent, "text": "stock?"}
        hops = router.call("GET", f"/traces/{reply.trace_id}")["hops"]
        assert [(hop["agent"], hop["depth"]) for hop in hops] == [(parent, 0), (child, 1)]


def test_a_sub_requests_stream_can_be_passed_on(serve, client):
    child = serve(shout)

    def relay(task):
        yield from (e.text for e in task.stream(child, task.text) if isinstance(e, DeltaEvent))

    async def relay_async(task):
        async for event in task.stream(child, task.text):
            if isinstance(event, DeltaEvent):
                yield event.text

    for handler in (relay, relay_async):
        assert text_of(client.stream("hi", receiver=serve(handler))) == "HI"


def test_a_task_works_on_another_event_loop(serve, client):
    child = serve(shout)

    async def tool(task):
        await task.progress("asking")
        events = [event async for event in task.stream(child, "a")]
        return text_of(events) + (await task.send(child, "b")).text

    async def framework(task):
        return await asyncio.to_thread(asyncio.run, tool(task))

    agent = serve(framework)
    assert [client.send("?", receiver=agent).text for _ in range(2)] == ["AB", "AB"]


def test_a_loop_of_sub_requests_shows_its_path(serve, client):
    agent = serve(lambda task: task.send(agent, "?"))
    with pytest.raises(ReachError, match="ROUTING_LOOP") as raised:
        client.send("?", receiver=agent)
    assert agent in raised.value.envelope.payload["path"]


def test_a_sub_requests_failure_is_not_retried(serve, client):
    calls = []

    def busy(task):
        raise ReachError("BUSY", "Later.", retryable=True)

    child = serve(busy)

    def parent(task):
        calls.append(task.task_id)
        return task.send(child, "?")

    with pytest.raises(ReachError, match="BUSY"):
        client.send("?", receiver=serve(parent))
    assert len(calls) == 1


def test_a_submitted_sub_request_ends_in_a_notice(serve, start, client, router, name, format):
    child = serve(shout)
    notices = queue.Queue()
    agent = Agent(name, url=router.url, key=ADMIN_KEY, format=format)
    agent.handler(lambda task: task.submit(child, "hi").task_id)
    agent.on_notice(notices.put)
    start(agent)
    child_task = client.send("?", receiver=name).text
    while (notice := notices.get(timeout=PATIENCE)).msg_type == "event":
        pass
    assert (notice.task_id, notice.text) == (child_task, "HI")


def test_a_blocking_call_on_the_event_loop_is_refused(serve, client):
    async def work(task):
        task.progress("This would never return.")

    with pytest.raises(ReachError, match="make the handler `async def`"):
        client.send("?", receiver=serve(lambda task: work(task)))
