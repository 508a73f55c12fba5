"""A FastAPI agent that does by hand what the SDKs do.

It registers, heartbeats, verifies signatures, runs a long task with progress, joins repeated
deliveries, hears cancels and drains. It listens on 127.0.0.1:$PORT (9102), and uses REACH_URL and
REACH_KEY.

Replicas share one registration, whose $ENDPOINT is their load balancer. So no replica deregisters,
reports a fault or registers with `ready: false`: each of these would take the others out too.
"""

import asyncio
import base64
import hmac
import logging
import os
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from http import HTTPStatus

import httpx
import uvicorn
from fastapi import FastAPI, HTTPException, Request
from pydantic import BaseModel, JsonValue

PORT = int(os.environ.get("PORT", "9102"))
REGISTRATION = {
    "id": "reports",
    "endpoint": os.environ.get("ENDPOINT", f"http://127.0.0.1:{PORT}/"),
    "capabilities": ["reporting"],
    "examples": {"reporting": ["write the monthly report", "summarize last week", "写一份月报"]},
}
# Both together fit into the 30 seconds that platforms often allow a process for stopping.
GRACE_SECONDS = float(os.environ.get("GRACE_SECONDS", "20"))
GIVE_BACK_SECONDS = 5
SIGNATURE_LIFE_SECONDS = 300

log = logging.getLogger("uvicorn.error")
router = httpx.AsyncClient(base_url=os.environ.get("REACH_URL", "http://127.0.0.1:8000"))


class Metadata(BaseModel):
    attempt: int = 0


class Envelope(BaseModel):
    msg_type: str
    msg_id: str
    sender: str
    task_id: str = ""
    intent: str = ""
    payload: JsonValue
    metadata: Metadata = Metadata()


class Membership(BaseModel):
    token: str = ""
    signing_secret: str = ""
    heartbeat_interval: float = 1


@dataclass
class Job:
    task: Envelope
    work: asyncio.Task[None]


membership = Membership()
jobs: dict[str, Job] = {}  # The keys are task ids.


async def call(method: str, path: str, credential: str, body: object = None) -> httpx.Response:
    headers = {"Authorization": f"Bearer {credential}"} if credential else {}
    return (await router.request(method, path, json=body, headers=headers)).raise_for_status()


async def register() -> None:
    global membership
    response = await call("POST", "/register", os.environ.get("REACH_KEY", ""), REGISTRATION)
    membership = Membership.model_validate_json(response.content)


async def post_as_agent(path: str, body: object) -> None:
    """Post with the agent's token, and register again if the router has forgotten that."""
    try:
        await call("POST", path, membership.token, body)
    except httpx.HTTPStatusError as error:
        if error.response.status_code not in (HTTPStatus.UNAUTHORIZED, HTTPStatus.NOT_FOUND):
            raise
        await register()
        await call("POST", path, membership.token, body)


async def keep_alive() -> None:
    while True:
        try:
            await post_as_agent("/heartbeat", {"load": len(jobs)})
        except httpx.HTTPError as error:
            log.warning("heartbeat failed: %s", error)
        await asyncio.sleep(membership.heartbeat_interval)


def is_signed(request: Request, body: bytes) -> bool:
    """Check a Standard Webhooks signature. The standardwebhooks package does the same."""
    message_id, sent_at, signatures = (
        request.headers.get(f"webhook-{name}", "") for name in ("id", "timestamp", "signature")
    )
    key = base64.b64decode(membership.signing_secret.removeprefix("whsec_"))
    digest = hmac.digest(key, f"{message_id}.{sent_at}.".encode() + body, "sha256")
    expected = b"v1," + base64.b64encode(digest)
    matches = any(hmac.compare_digest(expected, given.encode()) for given in signatures.split())
    return matches and abs(time.time() - int(sent_at)) < SIGNATURE_LIFE_SECONDS


async def report(task: Envelope, msg_type: str, payload: JsonValue) -> None:
    """Hand an event to the router, again and again while that is away."""
    event = {"msg_id": str(uuid.uuid4()), "msg_type": msg_type, "task_id": task.task_id}
    while True:
        body = event | {"payload": payload, "metadata": task.metadata.model_dump()}
        try:
            await post_as_agent("/events", body)
            return
        except httpx.HTTPError as error:
            log.warning("report on %s failed: %s", task.task_id, error)
            if isinstance(error, httpx.HTTPStatusError) and not retryable(error.response):
                return
        await asyncio.sleep(2)


def retryable(response: httpx.Response) -> bool:
    return response.is_server_error or response.status_code == HTTPStatus.TOO_MANY_REQUESTS


async def is_cancelled(task_id: str) -> bool:
    """Ask the router, because the cancel may have gone to another replica."""
    with suppress(httpx.HTTPError):
        response = await call("GET", f"/tasks/{task_id}", membership.token)
        return bool(response.json()["status"] == "cancelled")
    return False


async def write_report(task: Envelope) -> None:
    try:
        for step in ("collecting", "writing"):
            await report(task, "event", {"status": "running", "message": step})
            if await is_cancelled(task.task_id):
                return
            await asyncio.sleep(0.5)  # Your work goes here.
        await report(task, "response", {"answer": "The report is ready."})
    except Exception as error:
        log.exception("task %s failed", task.task_id)
        await report(task, "error", {"error_message": str(error)})


def start_or_join(delivery: Envelope) -> None:
    task_id = delivery.task_id
    if task_id in jobs:
        # The router expects the newest attempt in later events.
        jobs[task_id].task.metadata = delivery.metadata
        return
    work = asyncio.create_task(write_report(delivery))
    work.add_done_callback(lambda _: jobs.pop(task_id))
    jobs[task_id] = Job(delivery, work)


async def drain() -> None:
    """Let the jobs finish, and give back those that outlast the grace time.

    While another replica keeps the agent online, the router cannot see that this one is gone. A
    task that was dropped in silence would wait until its deadline.
    """
    if not jobs:
        return
    await asyncio.wait([job.work for job in jobs.values()], timeout=GRACE_SECONDS)
    await asyncio.gather(*(give_back(job) for job in jobs.values()))


async def give_back(job: Job) -> None:
    job.work.cancel()
    error: JsonValue = {"error_message": "the agent was stopped", "retryable": True}
    with suppress(TimeoutError):
        await asyncio.wait_for(report(job.task, "error", error), GIVE_BACK_SECONDS)


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[None]:
    await register()
    heartbeats = asyncio.create_task(keep_alive())
    yield
    # The server has closed its port and answered its last call, so no job can start after this.
    await drain()
    heartbeats.cancel()
    await router.aclose()


app = FastAPI(lifespan=lifespan)


@app.post("/")
async def receive(request: Request) -> dict[str, JsonValue]:
    body = await request.body()
    if not is_signed(request, body):
        raise HTTPException(HTTPStatus.UNAUTHORIZED, "the router did not sign this call")
    message = Envelope.model_validate_json(body)
    if message.msg_type == "request" and message.task_id:  # A probe has no task.
        start_or_join(message)
        return {"payload": {"status": "accepted"}}
    if message.intent == "cancel" and message.sender == "router" and message.task_id in jobs:
        jobs[message.task_id].work.cancel()
    return {"payload": {}}


if __name__ == "__main__":
    uvicorn.run(app, host="127.0.0.1", port=PORT, timeout_graceful_shutdown=2)
