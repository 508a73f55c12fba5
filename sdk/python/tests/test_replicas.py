"""Several real processes under one id."""

import asyncio
import contextlib
import itertools
import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import uvicorn
from harness import ADMIN_KEY, PATIENCE, answers, eventually, free_port
from proxy import Proxy

from agent_reach import Agent, ReachError


class Deployment:
    """Replicas of one agent behind a load balancer, or each on a WebSocket."""

    def __init__(self, host, name, folder, spawn, cleanup):
        self._host, self._folder, self._spawn = host, folder, spawn
        self._ports = [free_port(), free_port()]
        self._settings = {"AGENT_ID": name, "READY_FOLDER": str(folder)}
        if host != "websocket":
            self._settings["ENDPOINT"] = cleanup.enter_context(Proxy(list(self._ports))).url

    def add_replica(self, **settings):
        port = str(self._ports.pop())
        command = ["replica.py"]
        if self._host == "uvicorn":
            command = ["-m", "uvicorn", "replica:agent", "--port", port, "--no-access-log"]
        replica = self._spawn(*command, PORT=port, **self._settings, **settings)
        eventually((self._folder / str(replica.pid)).exists)
        eventually(lambda: self._host == "websocket" or answers(f"http://127.0.0.1:{port}"))
        return replica


@pytest.fixture(params=["run", "uvicorn", "websocket"])
def deployment(request, name, tmp_path, spawn, cleanup):
    return Deployment(request.param, name, tmp_path, spawn, cleanup)


@contextlib.contextmanager
def traffic(client, receiver):
    """Send in every way without a pause. Give the pids that answer, and raise any failure."""
    pids, over = [], threading.Event()
    work = {"seconds": 0.05}
    ways = [
        lambda: client.send(work, receiver=receiver),
        lambda: client.send(work | {"accept": True}, receiver=receiver),
        lambda: list(client.stream(work, receiver=receiver))[-1].reply,
        lambda: client.wait(client.submit(work, receiver=receiver).task_id).result,
    ] * 2

    def keep_sending(way):
        while not over.is_set():
            pids.append(way().payload["pid"])

    with ThreadPoolExecutor(len(ways)) as pool:
        senders = [pool.submit(keep_sending, way) for way in ways]
        try:
            yield pids
        finally:
            over.set()
            for sender in senders:
                sender.result()


def test_no_request_fails_in_a_rolling_deploy(deployment, router, client, name):
    old = deployment.add_replica()
    with traffic(client, name) as pids:
        eventually(lambda: len(pids) > 30)
        new = deployment.add_replica()
        old.terminate()
        old.wait(PATIENCE)
        answered = len(pids)
        eventually(lambda: len(pids) > answered + 30)
    assert (pids[0], pids[-1]) == (old.pid, new.pid)
    assert router.status_of(name) == "online"


@pytest.mark.parametrize("accept", [False, True])
def test_a_task_that_outlasts_the_grace_time_is_given_back(deployment, client, name, accept):
    old = deployment.add_replica(GRACE="0.1")
    events = client.stream({"seconds": 10 * PATIENCE, "accept": accept}, receiver=name)
    next(event for event in events if event.type == "delta")
    new = deployment.add_replica()
    old.terminate()
    old.wait(PATIENCE)
    assert list(events)[-1].reply.payload["pid"] == new.pid


def test_every_worker_of_uvicorn_takes_work(spawn, client, name, tmp_path):
    port = str(free_port())
    settings = {"AGENT_ID": name, "READY_FOLDER": str(tmp_path)}
    command = ["-m", "uvicorn", "replica:agent", "--port", port, "--workers", "2"]
    spawn(*command, "--no-access-log", ENDPOINT=f"http://127.0.0.1:{port}", **settings)
    eventually(lambda: len(list(tmp_path.iterdir())) == 2 and answers(f"http://127.0.0.1:{port}"))
    workers = {int(path.name) for path in tmp_path.iterdir()}

    crowds = itertools.count(10, 10)

    def have_all_answered():
        # Each larger crowd of calls needs new connections, which either worker may take.
        receipts = [client.submit({"seconds": 0.2}, receiver=name) for _ in range(next(crowds))]
        for receipt in receipts:
            record = client.wait(receipt.task_id)
            assert len(record.raw["attempts"]) == 1
            workers.discard(record.result.payload["pid"])
        return not workers

    eventually(have_all_answered)


def test_a_draining_agent_costs_a_queued_task_no_attempt(router, client, name, start):
    port = free_port()
    agent = Agent(name, url=router.url, key=ADMIN_KEY, endpoint=f"http://127.0.0.1:{port}")
    agent.handler(lambda task: "From the old")

    async def refuse_for_a_while():
        async with agent.lifespan():
            pass
        config = uvicorn.Config(agent, port=port, lifespan="off", log_config=None, ws="none")
        server = uvicorn.Server(config)
        serving = asyncio.create_task(server.serve())
        task_id = client.submit("?", receiver=name).task_id
        # This is more than the five attempts that a queued task has.
        await asyncio.to_thread(eventually, lambda: server.server_state.total_requests > 5)
        server.should_exit = True
        await serving
        return task_id

    task_id = asyncio.run(refuse_for_a_while())
    successor = Agent(name, url=router.url, key=ADMIN_KEY)
    successor.handler(lambda task: "From the new")
    start(successor, port=port)
    assert client.wait(task_id).result.text == "From the new"


def test_a_long_task_learns_of_a_cancel_that_went_to_another_replica(router, client, name, start):
    started, causes = threading.Event(), queue.Queue()

    def work(task):
        try:
            while True:
                task.progress("working")
                started.set()
                task.sleep(0.05)
        except ReachError as error:
            causes.put(error.code)

    def start_replica():
        agent = Agent(name, url=router.url, key=ADMIN_KEY)
        agent.handler(work)
        start(agent)

    start_replica()
    task_id = client.submit("?", receiver=name).task_id
    assert started.wait(PATIENCE)
    start_replica()  # The registration now leads to this one's port.
    client.cancel(task_id)
    assert causes.get(timeout=PATIENCE) == "TASK_CANCELLED"
