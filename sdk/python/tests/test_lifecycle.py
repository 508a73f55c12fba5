"""Registering, staying registered and stopping."""

import asyncio
import threading

import pytest
from harness import ADMIN_KEY, PATIENCE, Served, answers, eventually, free_port, manual_sample
from proxy import Proxy

from agent_reach import Agent, Client, ReachError


def greeter(router, name, **options):
    agent = Agent(name, url=router.url, **{"key": ADMIN_KEY, **options})
    agent.handler(lambda task: "Hello")
    return agent


def test_an_agent_waits_for_its_router(own_router, cleanup, caplog, format):
    served = Served(greeter(own_router, "early", format=format))
    cleanup.callback(served.stop)
    eventually(lambda: "waiting for the router" in caplog.text)
    own_router.start()
    assert served.ready.wait(PATIENCE)
    assert own_router.client.send("?", receiver="early").text == "Hello"


@pytest.mark.parametrize("action", ["send", "stream", "submit", "accept"])
def test_a_task_waits_for_a_router_that_restarts(own_router, start, caplog, action):
    own_router.start()
    parent = Agent("parent", url=own_router.url, key=ADMIN_KEY)
    start(greeter(own_router, "child"))
    submitted = threading.Event()

    @parent.handler
    def work(task):
        assert submitted.wait(PATIENCE)
        own_router.kill()
        match action:
            case "send":
                return task.send("child", "?").text
            case "stream":
                return list(task.stream("child", "?"))[-1].reply.text
            case "submit":
                return own_router.client.wait(task.submit("child", "?").task_id).result.text
        task.accept()
        return "Hello"

    start(parent)
    receipt = own_router.client.submit("?", receiver="parent")
    submitted.set()
    eventually(lambda: "a task of parent is waiting for the router" in caplog.text)
    own_router.start()
    assert own_router.client.wait(receipt.task_id).result.text == "Hello"


def test_a_function_does_not_wait_for_a_router_that_may_not_exist():
    agent = Agent("function", url=f"http://127.0.0.1:{free_port()}")
    agent.handler(lambda task: task.send("child", "?"))
    reply = agent.lambda_handler({"task_id": "t_1", "payload": {}})
    assert reply["payload"]["error_code"] == "ROUTER_UNREACHABLE"


@pytest.fixture
def proxy(router, cleanup, monkeypatch):
    """A proxy that the environment names for every URL. It passes all on to the router."""
    proxy = cleanup.enter_context(Proxy([router.port]))
    for variable in ["http_proxy", "https_proxy"]:
        monkeypatch.setenv(variable, proxy.url)
    monkeypatch.setenv("no_proxy", "")
    return proxy


def test_a_router_on_this_machine_is_called_without_a_proxy(router, proxy, serve, format):
    agent = serve(lambda task: "Hello", format=format)
    with Client(router.url, ADMIN_KEY) as client:
        assert client.send("?", receiver=agent).text == "Hello"
    assert proxy.connections == 0


def test_any_other_router_is_called_through_the_proxy(proxy, serve):
    agent = serve(lambda task: "Hello")
    with Client("http://router.invalid", ADMIN_KEY) as client:
        assert client.send("?", receiver=agent).text == "Hello"


def test_a_refused_key_ends_the_agent(router, name, format):
    with pytest.raises(ReachError, match="UNAUTHENTICATED"):
        asyncio.run(greeter(router, name, key="wrong", format=format).serve())


@pytest.mark.parametrize(
    ("options", "where", "message"),
    [
        ({"endpoint": "http://127.0.0.1:9101"}, {}, "give the port"),
        ({}, {"host": "0.0.0.0"}, "give the agent an endpoint"),
    ],
)
def test_an_address_that_cannot_work_is_refused(router, name, options, where, message):
    with pytest.raises(ValueError, match=message):
        asyncio.run(greeter(router, name, **options).serve(**where))


def test_a_forgotten_agent_registers_again(router, start, client, name, format):
    start(greeter(router, name, format=format, key=router.new_key(name, "agent")["key"]))
    router.call("DELETE", f"/agents/{name}")
    eventually(lambda: router.status_of(name) == "online")
    assert client.wait(client.submit("?", receiver=name).task_id).status == "succeeded"


def test_a_rotation_in_the_middle_of_a_task_does_no_harm(router, serve, client, format):
    child = serve(lambda task: "Hello")

    def rotate_and_ask(task):
        path = f"/agents/{agent}/rotate"
        router.call("POST", path, {"grace": 0})
        first = task.send(child, "?")
        router.call("POST", path, {"grace": 0})
        second = list(task.stream(child, "?"))[-1].reply
        router.call("POST", path, {"grace": 0})
        task.accept()
        return first.text + second.text

    agent = serve(rotate_and_ask, format=format)
    assert client.send("?", receiver=agent).text == "HelloHello"


def test_the_health_hook_decides_the_status(router, start, name, format):
    agent, database_is_up = greeter(router, name, format=format), threading.Event()

    @agent.health
    def check():
        if not database_is_up.is_set():
            raise ConnectionError("the database is away")

    start(agent)
    eventually(lambda: router.status_of(name) == "faulted")
    assert "the database is away" in router.call("GET", f"/agents/{name}")["detail"]
    database_is_up.set()
    eventually(lambda: router.status_of(name) == "online")


def test_stopping_keeps_the_registration_and_leaving_removes_it(router, start, name):
    agent = greeter(router, name, key=router.new_key(name, "agent")["key"])
    start(agent).stop()
    assert router.status_of(name) == "online"
    agent.leave()
    agent.leave()
    assert router.http.get(f"/agents/{name}").status_code == 404


@pytest.mark.parametrize("accepts", [False, True])
def test_a_running_task_finishes_during_the_drain(router, start, client, name, format, accepts):
    agent = Agent(name, url=router.url, key=ADMIN_KEY, format=format, timeout=PATIENCE)
    stopping = threading.Event()

    @agent.handler
    def work(task):
        if accepts:
            task.accept()
        yield "Still "
        assert stopping.wait(PATIENCE)
        yield "here"

    port = free_port()
    served = start(agent, port=port)
    for event in client.stream("?", receiver=name):
        if event.type == "delta" and not stopping.is_set():
            served.begin_stop()
            eventually(lambda: not answers(f"http://127.0.0.1:{port}"))
            if format == "websocket":
                eventually(lambda: router.status_of(name) == "offline")
            stopping.set()
    assert event.reply.text == "Still here"


@pytest.mark.parametrize("notices", [True, False], ids=["notices", "hangs"])
def test_a_task_that_outlasts_the_grace_time_fails_if_it_may_not_run_twice(
    router, start, client, name, format, notices, cleanup
):
    agent = Agent(name, url=router.url, key=ADMIN_KEY, format=format, idempotent=False, grace=0)
    started, released = threading.Event(), threading.Event()
    cleanup.callback(released.set)

    @agent.handler
    def work(task):
        task.accept()
        started.set()
        (task.sleep if notices else released.wait)(PATIENCE)

    served = start(agent)
    task_id = client.submit("?", receiver=name).task_id
    assert started.wait(PATIENCE)
    served.stop()
    assert "shut down in the middle" in client.wait(task_id).error.message


def test_an_agent_mounts_in_fastapi(router, spawn, client, tmp_path):
    port = free_port()
    sample = manual_sample("FastAPI", tmp_path / "mounted.py")
    sample.write_text(sample.read_text().replace("9101", str(port)))
    spawn("-m", "uvicorn", "mounted:app", "--app-dir", tmp_path, "--port", str(port))
    eventually(lambda: answers(f"http://127.0.0.1:{port}/agent/"))
    assert client.send("hi", receiver="mounted").text == "HI"


def test_an_agent_that_was_never_started_says_so(router, name):
    sent = []

    async def send(event):
        sent.append(event)

    asyncio.run(greeter(router, name)({"type": "http", "method": "POST"}, None, send))
    assert (sent[0]["status"], b"lifespan=agent.lifespan" in sent[1]["body"]) == (503, True)


def test_uvicorn_does_not_start_with_a_refused_key(spawn, name, capfd):
    port = str(free_port())
    settings = {"AGENT_ID": name, "ENDPOINT": f"http://127.0.0.1:{port}", "REACH_KEY": "wrong"}
    assert spawn("-m", "uvicorn", "replica:agent", "--port", port, **settings).wait(PATIENCE) != 0
    assert "UNAUTHENTICATED" in capfd.readouterr().err
