"""Answers that a healthy router does not give, from a mock and on a clock that never waits."""

import httpx
import pytest

from agent_reach import Client, ReachError, RouterUnreachableError
from agent_reach._client.network import BlockingNetwork

URL = "http://router.invalid/prod/"
TASK_EVENT = 'id: 1\nevent: task\ndata: {"task_id": "t_1"}\n\n'


@pytest.fixture
def pauses(monkeypatch):
    pauses = []

    async def sleep(network, seconds):
        pauses.append(seconds)

    monkeypatch.setattr(BlockingNetwork, "sleep", sleep)
    monkeypatch.setattr(BlockingNetwork, "now", lambda network: sum(pauses))
    return pauses


def scripted(*answers):
    """Return a client that gets these answers, and then the last again, and its requests."""
    requests = []

    def answer(request):
        requests.append(request)
        return answers[min(len(requests), len(answers)) - 1]

    return Client(URL, "key", http=httpx.Client(transport=httpx.MockTransport(answer))), requests


def refusal(status, code, headers=None, **fields):
    envelope = {"msg_type": "error", "payload": {"error_code": code}, **fields}
    return httpx.Response(status, json=envelope, headers=headers)


def events(text):
    return httpx.Response(200, text=text, headers={"Content-Type": "text/event-stream"})


@pytest.mark.parametrize(
    ("answer", "tries", "message"),
    [
        (httpx.Response(502, text="Bad Gateway"), 5, "gateway or proxy"),
        (refusal(503, "STORE_UNAVAILABLE", task_id="t_1"), 5, "STORE_UNAVAILABLE"),
        (refusal(429, "RATE_LIMITED"), 5, "RATE_LIMITED"),
        (refusal(429, "RATE_LIMITED", {"Retry-After": "60"}), 1, "RATE_LIMITED"),
        (refusal(429, "RATE_LIMITED", task_id="t_1"), 1, "RATE_LIMITED"),
        (refusal(503, "AGENT_UNAVAILABLE"), 1, "AGENT_UNAVAILABLE"),
        (httpx.Response(200, text="<html>"), 1, "check the URL"),
        (httpx.Response(200, json={"hello": 1}), 1, "URL"),
        (httpx.Response(403, json={"message": "Forbidden"}), 1, "such as /prod"),
        (httpx.Response(308, headers={"Location": "https://else.invalid"}), 1, "redirects"),
    ],
)
def test_only_what_may_pass_is_tried_again(pauses, answer, tries, message):
    client, requests = scripted(answer)
    with pytest.raises(ReachError, match=message):
        client.send("?")
    assert [request.content for request in requests] == [requests[0].content] * tries


def test_retry_after_is_kept(pauses):
    reply = httpx.Response(200, json={"msg_type": "response", "payload": "Hi", "colour": "blue"})
    client, _ = scripted(refusal(429, "RATE_LIMITED", {"Retry-After": "7"}), reply)
    assert (client.send("?").extra, pauses) == ({"colour": "blue"}, [7])


def test_a_stream_skips_what_it_does_not_know(pauses):
    first = TASK_EVENT + ": alive\n\nid: 2\nevent: later\ndata: no JSON\n\nid: 3\nevent: del"
    client, requests = scripted(events(first), events('event: result\ndata: {"payload": 1}\n\n'))
    assert [event.type for event in client.stream("?")] == ["task", "result"]
    assert (requests[1].url.path, requests[1].headers["Last-Event-ID"]) == (
        "/prod/tasks/t_1/stream",
        "2",
    )


def test_a_stream_gives_up_after_two_minutes_without_its_router(pauses):
    client, _ = scripted(events(TASK_EVENT), httpx.Response(503))
    with pytest.raises(RouterUnreachableError) as raised:
        list(client.stream("?"))
    assert raised.value.task_id == "t_1"
    assert 120 <= sum(pauses) <= 123


@pytest.mark.parametrize(
    "url", ["localhost:8000", "ftp://a", "http://", "http://a/?b", "http://u:p@a"]
)
def test_a_url_that_cannot_work_is_refused(url):
    with pytest.raises(ValueError, match="must look like"):
        Client(url)


def test_a_misspelt_field_is_refused():
    client, requests = scripted()
    with pytest.raises(TypeError, match="reciever"):
        client.send("?", reciever="parcels")
    assert not requests
