"""An agent on the official Python SDK that plays the script in each message's metadata.

It prints its URL, and serves until its input is closed. scripted_test.go describes the steps.
"""

import asyncio
import socket
import sys
from collections import defaultdict
from typing import Any

import uvicorn
from a2a.helpers.proto_helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, Part, TaskArtifactUpdateEvent, TaskStatus
from a2a.utils.errors import ContentTypeNotSupportedError
from google.protobuf.json_format import MessageToDict, ParseDict
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

Step = dict[str, Any]

gates: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)
# The first words of each task show whether a reference leads to it.
known_tasks: dict[str, str] = {}


def parts_of(step: Step) -> list[Part]:
    return [ParseDict(part, Part()) for part in step.get("parts", [])]


def echo(context: RequestContext) -> Step:
    """Makes an artifact of all that the server was sent."""
    assert context.message is not None
    message = MessageToDict(context.message)
    modes = context.configuration.accepted_output_modes if context.configuration else []
    references = context.message.reference_task_ids
    seen = {
        "messageMetadata": message["metadata"],
        "messageExtensions": message.get("extensions"),
        "referenceTasks": [known_tasks.get(task, task) for task in references],
        "requestMetadata": context.metadata,
        "acceptedOutputModes": list(modes),
        "headerExtensions": sorted(context.requested_extensions),
    }
    return {"artifact": {"artifactId": "echo", "parts": [*message["parts"], {"data": seen}]}}


class Player(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message is not None and context.task_id and context.context_id
        script: list[Step] = MessageToDict(context.message.metadata)["script"]
        updater = TaskUpdater(event_queue, context.task_id, context.context_id)
        if "refuse" in script[0]:
            raise ContentTypeNotSupportedError(script[0]["refuse"])
        if "reply" in script[0]:
            reply = updater.new_agent_message(parts_of(script[0]), script[0].get("metadata"))
            reply.ClearField("task_id")
            await event_queue.enqueue_event(reply)
            return
        if context.current_task is None:
            known_tasks[context.task_id] = context.get_user_input()
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        for step in script:
            await self.play(echo(context) if "echo" in step else step, updater)

    async def play(self, step: Step, updater: TaskUpdater) -> None:
        if "crash" in step:
            raise RuntimeError(step["crash"])
        if "gate" in step:
            await gates[step["gate"]].wait()
        elif "artifact" in step:
            update = TaskArtifactUpdateEvent(task_id=updater.task_id, context_id=updater.context_id)
            await updater.event_queue.enqueue_event(ParseDict(step, update))
        else:
            message = updater.new_agent_message(parts_of(step)) if "parts" in step else None
            state = TaskStatus(state=step["state"]).state
            await updater.update_status(state, message, metadata=step.get("metadata"))

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.task_id and context.context_id
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


async def open_gate(request: Request) -> Response:
    gates[request.path_params["name"]].set()
    return Response()


async def main() -> None:
    card = AgentCard(name="Player", capabilities=AgentCapabilities(streaming=True))
    handler = DefaultRequestHandler(Player(), InMemoryTaskStore(), card)
    routes = [
        Route("/gates/{name}", open_gate, methods=["POST"]),
        *create_jsonrpc_routes(handler, "/rpc", enable_v0_3_compat=True),
        *create_rest_routes(handler, path_prefix="/rest", enable_v0_3_compat=True),
    ]
    listener = socket.create_server(("127.0.0.1", 0))
    server = uvicorn.Server(uvicorn.Config(Starlette(routes=routes), log_level="critical"))
    serving = asyncio.create_task(server.serve([listener]))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    await asyncio.to_thread(sys.stdin.read)
    server.should_exit = server.force_exit = True
    await serving


asyncio.run(main())
