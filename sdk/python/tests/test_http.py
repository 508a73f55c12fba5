"""The agent's side of a call, with the test in the router's place."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import httpx
import pytest
from harness import ADMIN_KEY, PATIENCE, free_port
from standardwebhooks import Webhook

from agent_reach import Agent
from agent_reach._agent.messages import Outcome, SeenMessages


@pytest.fixture
def calls():
    return []


@pytest.fixture
def call(router, start, name, calls, cleanup):
    """Post a body to a served agent, signed by the standard's own library."""
    agent = Agent(name, url=router.url, key=ADMIN_KEY)
    agent.on_notice(lambda notice: calls.append(notice.msg_id))

    @agent.handler
    def count(task):
        calls.append(task.msg_id)
        if task.intent == "fail":
            raise ValueError("no")
        yield f"Call {len(calls)}"

    port = free_port()
    start(agent, port=port)
    endpoint = f"http://127.0.0.1:{port}"
    secret = router.call("POST", "/register", {"id": name, "endpoint": endpoint})["signing_secret"]
    http = cleanup.enter_context(httpx.Client(timeout=PATIENCE))

    def call(body=None, secret=secret, **fields):
        body = body or json.dumps({"payload": {}, **fields})
        now = datetime.now(UTC)
        headers = {
            "webhook-id": "msg_1",
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": Webhook(secret).sign("msg_1", now, body),
        }
        return http.post(endpoint, content=body, headers=headers)

    return call


def test_a_call_that_the_router_did_not_sign_is_refused(call, calls):
    response = call(secret="whsec_b3RoZXI=", task_id="t_1")
    assert (response.status_code, calls) == (401, [])


@pytest.mark.parametrize(
    ("body", "status", "code"),
    [
        pytest.param("{", 400, "INVALID_ENVELOPE", id="cut"),
        pytest.param("[" * 100_000, 400, "INVALID_ENVELOPE", id="deep"),
        pytest.param('{"labels": 7}', 400, "INVALID_ENVELOPE", id="wrong type"),
        pytest.param(" " * ((2 << 20) + 1), 413, "TOO_LARGE", id="large"),
    ],
)
def test_a_body_that_is_no_envelope_is_refused(call, calls, body, status, code):
    response = call(body)
    assert (response.status_code, response.json()["payload"]["error_code"]) == (status, code)
    assert calls == []


def test_a_probe_is_no_work(call, calls):
    assert (call(intent="ping").status_code, calls) == (200, [])


def test_a_repeat_gets_the_same_reply_under_its_own_attempt(call, calls):
    call(task_id="t_1", msg_id="m_1", metadata={"attempt": 1})
    repeat = call(task_id="t_1", msg_id="m_1", metadata={"attempt": 2}).json()
    assert (repeat["payload"], repeat["metadata"]) == ({"answer": "Call 1"}, {"attempt": 2})
    for _ in range(2):
        call(task_id="t_1", msg_id="follow-up", intent="fail")
        call(task_id="t_2", msg_id="notice", msg_type="response")
    assert calls == ["m_1", "follow-up", "notice"]


def test_repeats_that_race_run_the_handler_once(call, calls):
    together = threading.Barrier(8, timeout=PATIENCE)

    def deliver(_):
        together.wait()
        return call(task_id="t_1", msg_id="m_1").json()["payload"]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(deliver, range(8))) == [{"answer": "Call 1"}] * 8


def test_a_repeat_streams_the_text_again(call, calls):
    for attempt in (1, 2):
        response = call(task_id="t_1", msg_id="m_1", stream=True, metadata={"attempt": attempt})
        assert response.text.startswith('event: delta\ndata: {"text":"Call 1"}\n\nevent: result\n')


def test_a_cancel_may_overtake_its_request(call, calls):
    call(task_id="t_1", msg_type="event", intent="cancel", sender="router")
    reply = call(task_id="t_1", msg_id="m_1").json()
    assert (reply["payload"]["error_code"], calls) == ("TASK_CANCELLED", [])


@pytest.mark.parametrize(("size", "kept"), [(1, 10_000), (1 << 20, 32)])
def test_only_the_newest_messages_are_remembered(size, kept):
    seen, outcome = SeenMessages(), Outcome(bytes(size))
    keys = [f"t_{number}" for number in range(kept + 5)]
    for key in keys:
        seen.add(key, outcome)
        seen.add(key, outcome)
    assert [key for key in keys if seen.get(key)] == keys[5:]
