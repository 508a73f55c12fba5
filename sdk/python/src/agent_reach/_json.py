"""JSON as the router reads and writes it."""

import json
from typing import Any

MAX_ENVELOPE_BYTES = 1 << 20


def encode(value: Any) -> bytes:
    """Write a value as JSON. Raise ValueError, with the reason, if it has no JSON form."""
    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    except TypeError as error:
        raise ValueError(str(error)) from error
    except RecursionError as error:
        raise ValueError("it is nested too deeply") from error
    except ValueError as error:
        if "Out of range float" in str(error):  # Python 3.11 does not name the value.
            raise ValueError("it holds NaN or Infinity, which JSON does not have") from error
        raise
    # Half a surrogate pair has no UTF-8 form. This writes it as the escape that JSON has for it.
    return text.encode(errors="backslashreplace")


def decode_object(data: bytes | str) -> dict[str, Any]:
    """Read a JSON object. Raise ValueError for anything else."""
    try:
        value = json.loads(data)
    except RecursionError as error:
        raise ValueError("it is nested too deeply") from error
    if not isinstance(value, dict):
        raise ValueError("it is not a JSON object")
    return value


def member(value: Any, name: str) -> Any:
    """Return an object's member, or None if there is none or the value is no object."""
    return value.get(name) if isinstance(value, dict) else None


def first_text(value: Any, *names: str) -> str:
    """Return the first of the named members that is a string and not empty."""
    candidates = (member(value, name) for name in names)
    return next((text for text in candidates if isinstance(text, str) and text), "")
