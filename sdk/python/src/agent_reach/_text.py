"""Finds the text in a payload, by the same rules as the router's classifier."""

from collections.abc import Iterator
from typing import Any

from agent_reach._json import encode, first_text, member

_QUESTION_FIELDS = ("question", "text", "query", "message", "content", "input", "prompt")
# OpenAI's Responses API has its messages in "input", and Gemini in "contents".
_CHAT_FIELDS = ("messages", "input", "contents")
_USER_ROLES = {"user", "human"}
_OTHER_ROLES = {"system", "developer", "assistant", "ai", "model", "tool", "function"}


def question_of(payload: Any) -> str:
    """Return what a person wrote in a request, or else all its strings joined."""
    words = _find_words(payload)
    return " ".join(_strings(payload)) if words is None else words


def prompt_of(payload: Any) -> str:
    """Return what a person wrote, or else the payload's JSON, as the router's history has it."""
    if isinstance(payload, str):
        return payload
    return _find_words(payload) or encode(payload).decode()


def answer_of(payload: Any) -> str:
    """Return an agent's answer or question. It is empty for a payload that holds only data."""
    if isinstance(payload, str):
        return payload
    return first_text(payload, "answer", "reply", "response") or _find_words(payload) or ""


def _find_words(payload: Any) -> str | None:
    if question := first_text(payload, *_QUESTION_FIELDS):
        return question
    chats = (_last_user_text(member(payload, name)) for name in _CHAT_FIELDS)
    return next((text for text in chats if text is not None), None)


def _last_user_text(messages: Any) -> str | None:
    """Return the last thing that the user wrote in a chat, or None if the value is no chat."""
    if not isinstance(messages, list) or not messages:
        return None
    for message in reversed(messages):
        if _role_of(message) in _USER_ROLES and (text := _text_of(message)).strip():
            return text
    is_chat = all(_role_of(message) in _USER_ROLES | _OTHER_ROLES for message in messages)
    return "" if is_chat else None


def _role_of(message: Any) -> str:
    role = _first_member(message, "role", "type")  # LangChain calls it "type".
    return role.strip().lower() if isinstance(role, str) else ""


def _text_of(message: Any) -> str:
    content = _first_member(message, "content", "parts", "text")
    parts = content if isinstance(content, list) else [content]
    texts = (part if isinstance(part, str) else first_text(part, "text") for part in parts)
    return "\n".join(text for text in texts if text)


def _first_member(value: Any, *names: str) -> Any:
    members = (member(value, name) for name in names)
    return next((found for found in members if found is not None), None)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
