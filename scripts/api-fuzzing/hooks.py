"""Points generated addresses at the mock, and gives requests things that exist to act on."""

import re
from itertools import count
from typing import Any, TypeAlias
from urllib.parse import parse_qs, urlsplit

import schemathesis
from router import MOCK, call
from schemathesis.core.failures import AcceptedNegativeData, Failure

Case: TypeAlias = "schemathesis.Case[Any]"

ADDRESS_FIELD = re.compile(r"endpoint|issuer|notify|reply_to|ur[il]$", re.IGNORECASE)
ADDRESS = re.compile(r"://|arn:", re.IGNORECASE)
# These mean that the router itself has failed. It reports any error that it does not know as an
# outage of its store.
OWN_FAULT = re.compile(rb'"(error_code|code|reason)":"(INTERNAL_ERROR|STORE_UNAVAILABLE)"')
# These fields take any value.
UNTYPED = {"payload", "raw_payload", "stream", "delta", "usage", "on_behalf_of"}
# In these fields of an envelope, an empty text means the default.
DEFAULTED = {"timestamp", "protocol_version", "msg_type", "priority"}

MESSAGE = {"message": {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "book"}]}}
# Other standards describe these bodies, so a generated one has none of their fields.
FOREIGN_BODIES: dict[str, dict[str, Any]] = {
    "/v1/chat/completions": {"model": "shop", "messages": [{"role": "user", "content": "hello"}]},
    "/v1/responses": {"model": "shop", "input": "hello", "stream": True},
    "/a2a/message:send": MESSAGE,
    "/a2a/message:stream": MESSAGE,
    "/a2a/tasks/{id}/pushNotificationConfigs": {"url": MOCK.geturl()},
    "/mcp": {"jsonrpc": "2.0", "id": 1, "method": "tools/list"},
}

CONFIG = call("GET", "/config")
calls = count()


def aimed_at_mock(value: object, field: str = "") -> object:
    """Replaces each text that is an address, or stands where one belongs."""
    if isinstance(value, dict):
        return {name: aimed_at_mock(member, str(name)) for name, member in value.items()}
    if isinstance(value, list):
        return [aimed_at_mock(item, field) for item in value]
    if isinstance(value, bytes):
        text = value.decode(errors="ignore")
        return b"{" if ADDRESS.search(text) or ADDRESS_FIELD.search(text) else value
    if isinstance(value, str) and value and (ADDRESS_FIELD.search(field) or ADDRESS.search(value)):
        return MOCK.geturl()
    return value


def new_task(receiver: str) -> str:
    """Makes a task with a short life, since a stream lasts as long as its task."""
    request = {"receiver": receiver, "payload": "hello", "timeout": 2}
    request |= {"trace_id": "known", "correlation_id": "known"}
    return str(call("POST", "/tasks", request)["task_id"])


def existing(path: str, turn: int) -> str | None:
    """Gives the id of something that the path can name."""
    if path.endswith(("/approve", "/deny")):
        return new_task("vault")
    if "/tasks/{id}" in path:
        return new_task(["shop", "broken", "curious", "vault"][turn % 4])
    if path.startswith(("/traces/", "/conversations/")):
        return "known"
    if path.startswith("/v1/responses/"):
        return str(call("POST", "/v1/responses", {"model": "shop", "input": "hello"})["id"])
    if path.startswith(("/agents/", "/a2a/", "/v1/models/")):
        return "shop"
    return None


@schemathesis.hook
def before_call(context: schemathesis.HookContext, case: Case, kwargs: object) -> None:
    body: Any = aimed_at_mock(case.body)
    if body != case.body:
        case.body = body
    # A generated id names nothing, so every second request gets a real one, and a body that works.
    turn, stays_as_generated = divmod(next(calls), 2)
    if stays_as_generated:
        return
    if case.path in FOREIGN_BODIES and isinstance(body, dict):
        case.body = body | FOREIGN_BODIES[case.path]
    if case.path_parameters.get("id") and (real := existing(case.path, turn)):
        case.path_parameters["id"] = real


@schemathesis.hook
def after_call(
    context: schemathesis.HookContext, case: Case, response: schemathesis.Response
) -> None:
    """Brings back the agents that a generated config has taken away."""
    replaces_config = case.path in ("/config", "/config/rollback") and case.method != "GET"
    if replaces_config and response.status_code == 200:
        call("PUT", "/config", CONFIG)


def has_blank(value: object) -> bool:
    if isinstance(value, dict):
        members = [member for name, member in value.items() if name not in UNTYPED]
        return any(value.get(name) == "" for name in DEFAULTED) or has_blank(members)
    if isinstance(value, list):
        return any(has_blank(item) for item in value)
    return value is None


@schemathesis.hook
def filter_failure(
    context: schemathesis.HookContext,
    failure: Failure,
    case: Case,
    response: schemathesis.Response,
) -> bool:
    """Lets the router be more lenient than the schemas, in the ways in which it was released.

    It passes over a null, an empty text that has a default, a parameter's second value, and
    what it cannot read of an envelope's metadata.
    """
    query = parse_qs(urlsplit(str(response.request.url)).query, keep_blank_values=True)
    has_extra = any(len(values) > 1 or not values[0].strip() for values in query.values())
    is_lenient = has_extra or has_blank(case.body) or "metadata" in failure.message
    return not (is_lenient and isinstance(failure, AcceptedNegativeData))


@schemathesis.check
def no_fault_of_the_router(
    context: schemathesis.CheckContext, response: schemathesis.Response, case: Case
) -> None:
    if fault := OWN_FAULT.search(response.content):
        raise AssertionError(f"The router answered {fault[2].decode()}")
