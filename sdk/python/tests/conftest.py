import contextlib
import itertools

import pytest
from harness import ADMIN_KEY, PATIENCE, Router, Served

from agent_reach import Agent

numbers = itertools.count(1)


@pytest.fixture(scope="session")
def router(tmp_path_factory):
    with contextlib.closing(Router(tmp_path_factory.mktemp("router"))) as router:
        router.start()
        yield router


@pytest.fixture
def own_router(tmp_path):
    """A router that has not started, and that the test may kill."""
    with contextlib.closing(Router(tmp_path)) as router:
        yield router


@pytest.fixture
def client(router):
    return router.client


@pytest.fixture(params=["json", "websocket"])
def format(request):
    return request.param


@pytest.fixture
def name():
    """An agent id that no other test has."""
    return f"agent-{next(numbers)}"


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def start(cleanup):
    """Serve an agent until the test ends."""

    def start(agent, **where):
        served = Served(agent, **where)
        cleanup.callback(served.stop)
        assert served.ready.wait(PATIENCE)
        return served

    return start


@pytest.fixture
def serve(router, start):
    """Serve a handler as a new agent, and return its id."""

    def serve(handler, **registration):
        agent = Agent(f"agent-{next(numbers)}", url=router.url, key=ADMIN_KEY, **registration)
        agent.handler(handler)
        start(agent)
        return agent.id

    return serve


@pytest.fixture
def spawn(router, cleanup):
    def spawn(*arguments, **environment):
        return cleanup.enter_context(router.spawn(*arguments, **environment))

    return spawn
