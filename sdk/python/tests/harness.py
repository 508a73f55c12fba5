"""A real router, and agents in threads and processes, all on loopback."""

import asyncio
import contextlib
import os
import re
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import httpx

from agent_reach import Client, DeltaEvent, ResetEvent

PATIENCE = 60
TESTS = Path(__file__).parent
ADMIN_KEY = "an-admin-key-for-the-tests-only"
CONFIG = """
registry: {heartbeat_interval: 0.5, heartbeat_timeout: 120}
router: {retry_delay: 0.05}
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(condition):
    """Poll for what gives no signal, such as another process's state."""
    give_up = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < give_up, "the condition never held"
        time.sleep(0.02)
    return result


def answers(url):
    with contextlib.suppress(httpx.TransportError), httpx.Client(verify=False) as http:
        return http.get(url).is_success
    return False


def manual_sample(containing, path, page="python.md"):
    """Write the one Python sample of a page that has a text to a file."""
    manual = (TESTS.parents[2] / "docs" / page).read_text()
    samples = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    [sample] = [sample for sample in samples if containing in sample]
    path.write_text(sample)
    return path


def text_of(events):
    """Return the text that a reader of the stream ends up showing."""
    text = ""
    for event in events:
        if isinstance(event, DeltaEvent):
            text += event.text
        elif isinstance(event, ResetEvent):
            text = ""
    return text


class Router:
    def __init__(self, folder, config=CONFIG):
        self.folder = folder
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=PATIENCE)
        self.http.headers["Authorization"] = f"Bearer {ADMIN_KEY}"
        self.client = Client(self.url, ADMIN_KEY)
        self.process = None
        (folder / "reach.yaml").write_text(config)

    def start(self, **environment):
        command = [os.environ["REACH_BIN"], "serve", "--config", "reach.yaml"]
        with open(self.folder / "router.log", "a") as log:
            self.process = subprocess.Popen(
                [*command, "--listen", f"127.0.0.1:{self.port}"],
                cwd=self.folder,
                env=os.environ | {"REACH_ADMIN_KEY": ADMIN_KEY} | environment,
                stdout=log,
                stderr=log,
            )
        eventually(lambda: answers(self.url + "/healthz"))

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def close(self):
        self.kill()
        self.http.close()
        self.client.close()

    def call(self, method, path, body=None):
        response = self.http.request(method, path, json=body)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def status_of(self, agent_id):
        return self.http.get(f"/agents/{agent_id}").json().get("status")

    def new_key(self, name, role):
        return self.call("POST", "/keys", {"name": name, "role": role})

    @contextlib.contextmanager
    def spawn(self, *arguments, **environment):
        """Run a Python program that has this router in its environment."""
        settings = {"REACH_URL": self.url, "REACH_KEY": ADMIN_KEY, **environment}
        command = [sys.executable, *arguments]
        with subprocess.Popen(command, cwd=TESTS / "programs", env=os.environ | settings) as child:
            try:
                yield child
            finally:
                child.terminate()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    child.wait(PATIENCE)
                child.kill()


class Served:
    """An agent that serves on an event loop in a thread."""

    def __init__(self, agent, **where):
        self.ready = threading.Event()
        agent.on_ready(self.ready.set)
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._task = self._runner.get_loop().create_task(agent.serve(**where))
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def _run(self):
        with self._runner:
            self._runner.run(asyncio.wait([self._task]))

    def begin_stop(self):
        if not self._task.done() and not self._task.cancelling():
            self._task.get_loop().call_soon_threadsafe(self._task.cancel)

    def stop(self):
        self.begin_stop()
        self._thread.join()
        if not self._task.cancelled():
            self._task.result()
