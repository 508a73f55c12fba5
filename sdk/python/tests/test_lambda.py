"""The Lambda handler behind a real router, which calls a stand-in for Lambda's Invoke API."""

import asyncio
import contextlib
import http.server
import json
import queue
import runpy
import threading
from types import SimpleNamespace

import pytest
from harness import ADMIN_KEY, PATIENCE, Router, manual_sample, text_of

from agent_reach import Agent, ReachError

ARN = "arn:aws:lambda:us-east-1:123456789012:function:function"


def context_with(seconds):
    return SimpleNamespace(get_remaining_time_in_millis=lambda: int(seconds * 1000))


class Invoke(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps(self.server.invoke(event)).encode()
        with contextlib.suppress(ConnectionError):  # The router hangs up at a cancel.
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class Lambda(http.server.ThreadingHTTPServer):
    """Gives each invocation a new instance, as Lambda may, and notes what that leaves running."""

    daemon_threads = False

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Invoke)
        self.new_handler = None
        self.left_running = []

    def invoke(self, event):
        if self.new_handler is None:
            return {"payload": {}}
        handler = self.new_handler()
        reply = handler(event, context_with(PATIENCE))
        self.left_running += asyncio.all_tasks(handler.__self__._function._loop)
        return reply


@pytest.fixture(scope="module")
def aws():
    with Lambda() as aws:
        threading.Thread(target=aws.serve_forever, args=[0.02]).start()
        yield aws
        aws.shutdown()
    assert not aws.left_running


@pytest.fixture(scope="module")
def router(aws, tmp_path_factory):
    folder = tmp_path_factory.mktemp("router")
    config = f'agents: [{{id: function, format: lambda, endpoint: "{ARN}", timeout: {PATIENCE}}}]'
    with contextlib.closing(Router(folder, config)) as router:
        router.start(
            REACH_ALLOWED_ARNS=ARN,
            AWS_ENDPOINT_URL=f"http://127.0.0.1:{aws.server_port}",
            AWS_REGION="us-east-1",
            AWS_ACCESS_KEY_ID="testing",
            AWS_SECRET_ACCESS_KEY="testing",
            AWS_EC2_METADATA_DISABLED="true",
            AWS_PROFILE="",
            AWS_CONFIG_FILE=str(folder / "none"),
            AWS_SHARED_CREDENTIALS_FILE=str(folder / "none"),
        )
        yield router


@pytest.fixture(scope="module")
def deploy(aws, router):
    key = router.new_key("function", "agent")["key"]

    def deploy(handler):
        def new_handler():
            agent = Agent("function", url=router.url, key=key)
            agent.handler(handler)
            return agent.lambda_handler

        aws.new_handler = new_handler

    return deploy


def test_the_manuals_function_answers(aws, router, client, tmp_path, monkeypatch):
    monkeypatch.setenv("REACH_URL", router.url)
    sample = manual_sample("lambda_handler", tmp_path / "parcels.py")
    aws.new_handler = lambda: runpy.run_path(sample)["handler"]
    assert client.send("hi", receiver="function").text == "HI"


def test_a_function_reports_asks_and_streams_within_its_invocation(deploy, serve, client):
    child, was_read = serve(lambda task: "tomorrow."), threading.Event()

    def work(task):
        task.progress("asking")
        yield "It arrives "
        assert was_read.wait(PATIENCE)
        yield task.send(child, "When?").text

    deploy(work)
    events = []
    for event in client.stream("?", receiver="function"):
        events.append(event)
        if event.type == "delta":
            was_read.set()
    assert text_of(events) == events[-1].reply.text == "It arrives tomorrow."


def test_a_function_learns_of_a_cancel_from_its_stream(deploy, client):
    causes = queue.Queue()

    def write(task):
        try:
            while True:
                task.write(".")
                task.sleep(0.05)
        except ReachError as error:
            causes.put(error.code)

    deploy(write)
    with contextlib.closing(client.stream("?", receiver="function")) as events:
        task_id = next(events).task_id
        next(event for event in events if event.type == "delta")
    client.cancel(task_id)
    assert causes.get(timeout=PATIENCE) == "TASK_CANCELLED"


def test_a_function_replies_before_its_time_is_up(router):
    agent = Agent("function", url=router.url, key=ADMIN_KEY)
    agent.handler(lambda task: task.sleep(PATIENCE))
    reply = agent.lambda_handler({"task_id": "t_1", "payload": {}}, context_with(0.1))
    assert (reply["payload"]["error_code"], reply["payload"]["retryable"]) == (
        "AGENT_TIMEOUT",
        True,
    )


def test_a_function_replies_even_if_its_pieces_cannot_be_sent(own_router):
    agent = Agent("function", url=own_router.url)  # This router never starts.

    @agent.handler
    async def write(task):
        task.write("Written")

    event = {"task_id": "t_1", "stream": True, "payload": {}}
    assert agent.lambda_handler(event, context_with(2))["payload"] == {"answer": "Written"}


def test_invocations_share_an_event_loop(router):
    agent, loops = Agent("function", url=router.url), set()

    @agent.handler
    async def note_loop(task):
        loops.add(asyncio.get_running_loop())

    for task_id in ("t_1", "t_2"):
        assert agent.lambda_handler({"task_id": task_id, "payload": {}})["msg_type"] == "response"
    assert len(loops) == 1


@pytest.mark.parametrize("event", [None, "text", {"Records": []}, {"payload": 1, "labels": 7}])
def test_an_event_that_is_no_envelope_is_refused(router, event):
    agent = Agent("function", url=router.url)
    agent.handler(lambda task: "Hello")
    assert agent.lambda_handler(event)["payload"]["error_code"] == "INVALID_ENVELOPE"
