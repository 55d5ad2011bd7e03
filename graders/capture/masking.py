"""Credentials masked in every part of a message."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import orjson

from core.json_size import has_too_many_values
from protocols.messages import Document, Foreign, Image, Message, Part, Reasoning, Text, ToolCall, ToolResult
from routing.redaction import HIDDEN, mask_credentials


def masked_messages(messages: Iterable[Message]) -> list[Message]:
    return [Message(message.role, tuple(map(_part, message.parts))) for message in messages]


def masked_json(value: Any, name: str = "") -> Any:
    if isinstance(value, dict):
        return {mask_credentials(key): masked_json(inner, key) for key, inner in value.items()}
    if isinstance(value, list):
        return [masked_json(inner, name) for inner in value]
    # A cookie or a PIN is known for a credential only by the name before it.
    label = f"{name}: "
    # A number beside "token" is a measure, such as the time to the first one.
    if type(value) is int and not name.lower().endswith("token"):
        return value if mask_credentials(line := f"{label}{value}") == line else HIDDEN
    if not isinstance(value, str):
        return value
    if value and mask_credentials(f'{label}"x"').endswith(HIDDEN):
        return HIDDEN
    masked = mask_credentials(label + value)
    return masked.removeprefix(label) if masked.startswith(label) else mask_credentials(value)


def _part(part: Part) -> Part:
    if isinstance(part, Text | Reasoning):
        return replace(part, text=_text(part.text))
    if isinstance(part, ToolCall | Foreign):
        return replace(part, arguments=_text(part.arguments))
    if isinstance(part, ToolResult):
        return replace(part, parts=tuple(map(_part, part.parts)))
    if isinstance(part, Image | Document) and not part.url.startswith("data:"):
        return replace(part, url=mask_credentials(part.url))
    return part


def _text(text: str) -> str:
    """JSON is masked value by value: that keeps it valid, and its escapes would hide a credential."""
    try:
        is_json = text.lstrip().startswith(("{", "[")) and not has_too_many_values(text)
        value = orjson.loads(text) if is_json else None
        masked = masked_json(value)
        if value is not None:
            return text if masked == value else orjson.dumps(masked).decode()
    except (orjson.JSONDecodeError, orjson.JSONEncodeError, RecursionError):
        pass
    return mask_credentials(text)
