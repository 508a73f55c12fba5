"""Both clients against a real router, also over connections that break."""

import asyncio
import contextlib
import http.server
import inspect
import itertools
import queue
import threading

import pytest
from harness import ADMIN_KEY, PATIENCE, free_port, text_of
from proxy import Proxy

from agent_reach import (
    Agent,
    AsyncClient,
    Client,
    ReachError,
    RouterUnreachableError,
    SignatureError,
    verify_notice,
)


class Awaiting:
    """Drives an AsyncClient from blocking code, so that one test serves both clients."""

    def __init__(self, *arguments, **options):
        self._client = AsyncClient(*arguments, **options)
        self._runner = asyncio.Runner()

    def __getattr__(self, name):
        def call(*arguments, **options):
            result = getattr(self._client, name)(*arguments, **options)
            return self._iterate(result) if inspect.isasyncgen(result) else self._runner.run(result)

        return call

    def _iterate(self, events):
        while event := self._runner.get_loop().run_until_complete(anext(events, None)):
            yield event

    def close(self):
        with self._runner:
            self._runner.run(self._client.aclose())


@pytest.fixture(params=[Client, Awaiting], ids=["blocking", "async"])
def connect(request, cleanup):
    def connect(url, key=ADMIN_KEY, **options):
        return cleanup.enter_context(contextlib.closing(request.param(url, key, **options)))

    return connect


def spell(task):
    yield from task.text


def test_a_task_can_be_sent_submitted_read_and_followed(connect, router, serve):
    client, agent = connect(router.url), serve(spell)
    assert client.send("sent", receiver=agent).text == "sent"
    task_id = client.submit("queued", receiver=agent, extra={"stream": True}).task_id
    assert client.wait(task_id).result.text == "queued"
    record = client.task(task_id)
    assert (record.status, record.receiver, record.error) == ("succeeded", agent, None)

    events = list(client.follow(task_id))
    assert (events[0].task_id, text_of(events)) == (task_id, "queued")
    assert list(client.follow(task_id, events[-2].id)) == events[-1:]
    assert list(client.follow(task_id, events[-1].id)) == []
    with pytest.raises(ReachError, match="CONFLICT"):
        client.cancel(task_id)


def test_a_failure_is_raised_with_its_task(connect, router, serve):
    def fail(task):
        task.accept()
        raise ReachError("SOLD_OUT", "None left.")

    client, agent = connect(router.url), serve(fail)
    for call in (client.send, lambda *a, **k: list(client.stream(*a, **k))):
        with pytest.raises(ReachError) as raised:
            call("?", receiver=agent)
        assert (raised.value.code, raised.value.message) == ("SOLD_OUT", "None left.")
        assert client.wait(raised.value.task_id).error.code == "SOLD_OUT"


def test_a_refusal_is_raised_with_its_code(connect, router):
    with pytest.raises(ReachError, match="AGENT_NOT_FOUND"):
        list(connect(router.url).stream("?", receiver="nobody"))
    with pytest.raises(ReachError, match="UNAUTHENTICATED"):
        connect(router.url, "wrong").send("?")
    with pytest.raises(ReachError, match=r"INVALID_PARAMS: .*NaN"):
        connect(router.url).send({"score": float("nan")})
    with pytest.raises(ReachError, match="NOT_FOUND"):
        connect(router.url).task("../agents?x=")


def test_a_lost_answer_starts_no_second_task(connect, router, serve, cleanup):
    calls = []
    agent = serve(lambda task: calls.append(task.task_id))
    allowances = itertools.chain([1, 1], itertools.repeat(float("inf")))
    proxy = cleanup.enter_context(Proxy([router.port], lambda: next(allowances)))
    reply = connect(proxy.url).send("?", receiver=agent)
    assert (calls, proxy.connections) == ([reply.task_id], 3)


def test_a_stream_resumes_with_no_gap_and_no_repeat(connect, router, serve, cleanup):
    was_read = threading.Semaphore(0)
    pieces = [f"{number} 快递🙂\n" for number in range(30)]

    def write(task):
        for piece in pieces:
            yield piece
            assert was_read.acquire(timeout=PATIENCE)

    # Each connection is cut at another place, until one has room for the result.
    allowances = itertools.count(450, 17)
    proxy = cleanup.enter_context(Proxy([router.port], lambda: next(allowances)))
    events = []
    for event in connect(proxy.url).stream("?", receiver=serve(write, timeout=PATIENCE)):
        events.append(event)
        if event.type == "delta":
            was_read.release()
            proxy_cuts = proxy.connections
        if len(text_of(events)) == len("".join(pieces)):
            allowances = itertools.repeat(float("inf"))
    assert [event.text for event in events if event.type == "delta"] == pieces
    assert [event.type for event in events].count("task") == 1
    assert (events[-1].type, proxy_cuts > 3) == ("result", True)


def test_a_stream_and_its_agent_outlast_a_crash_of_the_router(connect, own_router, start, format):
    own_router.start()
    restarted, calls = threading.Event(), []
    agent = Agent("writer", url=own_router.url, key=ADMIN_KEY, format=format, timeout=PATIENCE)

    @agent.handler
    def write(task):
        calls.append(task.task_id)
        yield "Before, "
        assert restarted.wait(PATIENCE)
        yield "after."

    start(agent)
    events = []
    for event in connect(own_router.url).stream("?", receiver="writer"):
        events.append(event)
        if event.type == "delta" and not restarted.is_set():
            own_router.kill()
            own_router.start()
            restarted.set()
    assert (events[-1].reply.text, len(calls)) == ("Before, after.", 1)
    # There is no new preview if the outcome reaches the router before it has called again.
    assert text_of(events) in ("Before, after.", "")


def test_a_router_that_is_not_there_is_named(connect):
    url = f"http://127.0.0.1:{free_port()}"
    client = connect(url, retries=1)
    for call in (client.send, lambda request: list(client.stream(request))):
        with pytest.raises(RouterUnreachableError, match=url) as raised:
            call("?")
        assert raised.value.retryable and raised.value.msg_id


def test_leaving_a_stream_cancels_nothing(client, serve):
    left = threading.Event()

    def write(task):
        yield "First"
        assert left.wait(PATIENCE)

    events = client.stream("?", receiver=serve(write))
    task_id = next(events).task_id
    events.close()
    left.set()
    assert client.wait(task_id).result.text == "First"


def test_the_blocking_client_works_where_an_event_loop_runs(client, serve):
    agent = serve(spell)

    async def as_in_a_notebook():
        return client.send("one", receiver=agent).text, text_of(
            client.stream("two", receiver=agent)
        )

    assert asyncio.run(as_in_a_notebook()) == ("one", "two")


def test_a_notice_to_a_reply_to_is_verified(router, serve, cleanup, name):
    calls = queue.Queue()

    class Hook(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            calls.put((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    hook = cleanup.enter_context(http.server.HTTPServer(("127.0.0.1", 0), Hook))
    threading.Thread(target=hook.handle_request, daemon=True).start()
    url = f"http://127.0.0.1:{hook.server_port}"
    sender = router.call("POST", "/keys", {"name": name, "role": "client"})
    with Client(router.url, sender["key"]) as client:
        receipt = client.submit("done", receiver=serve(spell), reply_to=url)

    headers, body = calls.get(timeout=PATIENCE)
    notice = verify_notice(sender["signing_secret"], headers, body)
    assert (notice.task_id, notice.text) == (receipt.task_id, "done")
    with pytest.raises(SignatureError, match="no signature matches"):
        verify_notice(sender["signing_secret"], headers, body.replace(b"done", b"gone"))
    with pytest.raises(SignatureError, match="secret"):
        verify_notice("", headers, body)
