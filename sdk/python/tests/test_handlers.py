"""What handlers of each kind can read and return, through a real router."""

import functools
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import PATIENCE, text_of

from agent_reach import AsyncTask, Envelope, HandOff, InputRequired, ReachError, Task


def function(task: Task):
    return f"You said {task.text}"


async def coroutine(task: AsyncTask):
    return f"You said {task.text}"


def generator(task: Task):
    yield "You said "
    yield None
    yield task.text


async def async_generator(task: AsyncTask):
    yield "You said "
    yield task.text


def returns_iterator(task: Task):
    return iter(["You said ", task.text])


async def returns_async_iterator(task: AsyncTask):
    return async_generator(task)


@functools.wraps(coroutine)
def decorated(task):
    assert isinstance(task, AsyncTask)
    return coroutine(task)


class AsyncCallable:
    async def __call__(self, task):
        assert isinstance(task, AsyncTask)
        task.write(f"You said {task.text}")


KINDS = [function, coroutine, generator, async_generator, returns_iterator, returns_async_iterator]


@pytest.mark.parametrize("handler", [*KINDS, decorated, AsyncCallable()])
def test_each_kind_of_handler_answers(serve, client, handler):
    assert client.send("你好", receiver=serve(handler)).payload == {"answer": "You said 你好"}


def test_a_task_shows_its_request(serve, client, format):
    def describe(task):
        names = ["text", "files", "intent", "task_id", "correlation_id", "trace_id", "sender"]
        return {name: getattr(task, name) for name in names} | {"tier": task.context["tier"]}

    files = [{"name": "a.txt", "media_type": "text/plain", "data": "aGk="}]
    reply = client.send(
        {"question": "Read it", "files": files},
        receiver=serve(describe, format=format),
        intent="read",
        context={"tier": "gold"},
    )
    assert reply.payload == {
        "text": "Read it",
        "files": files,
        "intent": "read",
        "tier": "gold",
        "task_id": reply.task_id,
        "correlation_id": reply.correlation_id,
        "trace_id": reply.trace_id,
        "sender": client.task(reply.task_id).sender,
    }


def test_a_later_turn_has_the_conversation(serve, client):
    def recall(task):
        return {"answer": "Noted.", "history": task.history, "messages": task.messages}

    agent = serve(recall)
    first = client.send("I am Ada", receiver=agent)
    second = client.send("Who am I?", receiver=agent, correlation_id=first.correlation_id)
    assert second.payload["history"][1] == {
        "role": "assistant",
        "content": "Noted.",
        "agent": agent,
    }
    assert second.payload["messages"] == [
        {"role": "user", "content": "I am Ada"},
        {"role": "assistant", "content": "Noted."},
        {"role": "user", "content": "Who am I?"},
    ]


def test_history_leaves_out_entries_that_are_no_turns(serve, client):
    history = ["a note", {"role": ["user"]}, {"role": "user", "content": "Hi"}, {"step": 1}]
    agent = serve(lambda task: task.history)
    reply = client.send("?", receiver=agent, context={"history": history})
    assert reply.payload == [{"role": "user", "content": "Hi"}]


@pytest.mark.parametrize(
    ("payload", "content"),
    [({"order": 5}, '{"order":5}'), ({"order": 5, "city": "北京"}, '{"order":5,"city":"北京"}')],
)
def test_a_model_gets_a_payload_of_data_as_json(serve, client, payload, content):
    agent = serve(lambda task: task.messages)
    assert client.send(payload, receiver=agent).payload == [{"role": "user", "content": content}]


def test_a_question_is_answered_under_its_task_id(serve, client, format):
    async def refund(task):
        if "reason" in task.context:
            yield f"Refunded {task.text}: {task.context['reason']}"
        else:
            yield "Which order?"
            yield InputRequired(context={"reason": task.text})

    question = client.send("broken", receiver=serve(refund, format=format))
    assert (question.needs_input, question.text) == (True, "Which order?")
    reply = client.send("1042", task_id=question.task_id)
    assert (reply.needs_input, reply.text) == (False, "Refunded 1042: broken")
    assert reply.task_id == question.task_id


def test_a_hand_off_discards_what_was_written(serve, client, format):
    expert = serve(generator)

    def front_desk(task):
        yield "One moment."
        return HandOff(expert)

    events = list(client.stream("help", receiver=serve(front_desk, format=format)))
    assert (events[-1].reply.sender, text_of(events)) == (expert, "You said help")


def test_a_whole_reply_keeps_its_context_and_labels(serve, client):
    agent = serve(lambda task: Envelope({"n": 2**70}, context={"seen": 1}, labels={"a": "b"}))
    reply = client.send({}, receiver=agent)
    assert (reply.payload, reply.context["seen"], reply.labels) == ({"n": 2**70}, 1, {"a": "b"})


def nested(depth):
    return functools.reduce(lambda inner, _: [inner], range(depth), [])


@pytest.mark.parametrize(
    ("result", "reason"),
    [
        pytest.param({"score": float("nan")}, "NaN", id="NaN"),
        pytest.param([float("inf")], "Infinity", id="infinity"),
        pytest.param({"tags": {1}}, "type set is not JSON", id="set"),
        pytest.param("x" * (1 << 20), "1 MiB", id="large"),
        pytest.param(nested(200), "100", id="deep"),
        pytest.param(nested(100_000), "nested too deeply", id="very deep"),
        pytest.param(Envelope({}, context="a note"), "context", id="context"),
    ],
)
def test_a_result_that_cannot_be_sent_fails_with_the_reason(serve, client, format, result, reason):
    with pytest.raises(ReachError, match=f"INVALID_RESPONSE: .*{reason}"):
        client.send("?", receiver=serve(lambda task: result, format=format))


def test_a_generator_may_yield_only_text(serve, client):
    with pytest.raises(ReachError, match=r"INVALID_RESPONSE: .*yielded a dict"):
        client.send("?", receiver=serve(lambda task: iter([{"content": "Hi"}])))


@pytest.mark.parametrize(
    ("error", "code", "message"),
    [
        (ReachError("SOLD_OUT", "None left."), "SOLD_OUT", "None left."),
        (ExceptionGroup("", [ReachError("SOLD_OUT", "None left.")]), "SOLD_OUT", "None left."),
        (ValueError("no such order"), "EXECUTION_FAILED", "no such order"),
        (TimeoutError(), "EXECUTION_FAILED", "TimeoutError"),
        (StopIteration(), "EXECUTION_FAILED", "the function raised StopIteration()"),
    ],
)
def test_an_exception_fails_the_task(serve, client, error, code, message):
    def fail(task):
        raise error

    with pytest.raises(ReachError) as raised:
        client.send("?", receiver=serve(fail))
    failure = raised.value
    assert (failure.code, failure.message, failure.retryable) == (code, message, False)
    assert client.task(failure.task_id).status == "failed"


def exits(task):
    sys.exit(1)


async def exits_async(task):
    sys.exit(1)


async def exits_while_yielding(task):
    yield "Bye"
    sys.exit(1)


@pytest.mark.parametrize("handler", [exits, exits_async, exits_while_yielding])
def test_a_handler_that_exits_fails_only_its_task(serve, client, handler):
    agent = serve(handler)
    for _ in range(2):
        with pytest.raises(ReachError, match=r"EXECUTION_FAILED: .*SystemExit"):
            client.send("?", receiver=agent)


def test_a_retryable_error_runs_the_handler_again(serve, client, format):
    calls = []

    def flaky(task):
        calls.append(task.task_id)
        if len(calls) == 1:
            task.write("A false start")
            raise ReachError("BUSY", "Later.", retryable=True)
        task.write("Done")

    events = list(client.stream("?", receiver=serve(flaky, format=format)))
    assert (text_of(events), calls) == ("Done", [events[0].task_id] * 2)


def test_blocking_handlers_do_not_wait_for_each_other(serve, client):
    crowd = 50  # This is more than the threads of asyncio's pool and of Starlette's.
    everyone = threading.Barrier(crowd, timeout=PATIENCE)
    agent = serve(lambda task: everyone.wait(), timeout=PATIENCE)
    with ThreadPoolExecutor(crowd) as pool:
        replies = pool.map(lambda _: client.send("?", receiver=agent), range(crowd))
        assert sorted(reply.payload for reply in replies) == list(range(crowd))


def test_a_large_request_arrives_whole(serve, client, format):
    text = "快递🙂\u2028" * 50_000
    assert client.send(text, receiver=serve(lambda task: task.text, format=format)).text == text
