"""The errors that the SDK raises, and that a handler raises to fail its task."""

from agent_reach._envelope import Envelope
from agent_reach._json import first_text, member

# INTERNAL_ERROR is not listed, because agents use that name for failures of their own.
_TEMPORARY_CODES = {
    "AGENT_TIMEOUT",
    "AGENT_UNAVAILABLE",
    "AGENT_UNREACHABLE",
    "BUFFER_OVERFLOW",
    "CONNECT_TIMEOUT",
    "RATE_LIMITED",
    "STORE_UNAVAILABLE",
}


class ReachError(Exception):
    """A failure with a code, such as NO_ROUTE or an agent's own SOLD_OUT.

    A handler raises one to fail its task. If it is `retryable`, the router tries again. That is
    the default only for the router's own temporary codes, such as AGENT_UNAVAILABLE.
    """

    task_id: str = ""
    """The task that failed or was being waited for. It is empty if there is none."""
    msg_id: str = ""
    """The id of the request that failed. Sending again under it never starts a second task."""
    retry_after: float = 0
    """The seconds that the router asked the caller to wait."""
    envelope: Envelope | None = None
    """The error as the router sent it."""

    def __init__(self, code: str, message: str, *, retryable: bool | None = None) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.retryable = code in _TEMPORARY_CODES if retryable is None else retryable

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


class RouterUnreachableError(ReachError):
    """No router answered: the connection failed, or something else answered in its place."""


class SignatureError(ValueError):
    """A call does not prove that it comes from the router."""


def unreachable(message: str, *, retryable: bool = True) -> RouterUnreachableError:
    return RouterUnreachableError("ROUTER_UNREACHABLE", message, retryable=retryable)


def error_in(envelope: Envelope) -> ReachError:
    """Read an error envelope, in any of the shapes that agents give one."""
    payload = envelope.payload
    message = first_text(payload, "error_message", "error", "message")
    if isinstance(payload, str):
        message = payload
    error = ReachError(
        first_text(payload, "error_code") or "EXECUTION_FAILED",
        message or "the agent reported a failure and gave no error_message",
        retryable=member(payload, "retryable") is True,
    )
    error.task_id = envelope.task_id
    error.envelope = envelope
    return error
