"""Messages as OpenTelemetry's GenAI conventions record them in a span's attributes."""

from typing import Any

import orjson

from core.json_size import MOST_VALUES, has_too_many_values
from protocols.errors import invalid
from protocols.foreign import read_foreign
from protocols.messages import Document, Image, Message, Part, Reasoning, Text, ToolCall, ToolResult
from protocols.shapes import maybe, need
from protocols.wire import Json

INPUT, OUTPUT, SYSTEM = "gen_ai.input.messages", "gen_ai.output.messages", "gen_ai.system_instructions"
MODEL_CALLS = ("chat", "text_completion", "generate_content")
AGENT_CALL = "invoke_agent"


def read_call(attributes: Json) -> tuple[list[Message], Message]:
    """What the model was given, and its first answer. Raises `ApiError`, naming the attribute."""
    asked, answers = _messages(attributes, INPUT), _messages(attributes, OUTPUT)
    if attributes.get(SYSTEM):
        asked.insert(0, Message("system", _parts(_objects(attributes[SYSTEM], SYSTEM), SYSTEM)))
    return asked, Message("assistant", answers[0].parts)


def _objects(value: Any, place: str) -> list[Json]:
    """SDKs without structured attributes send JSON text."""
    if isinstance(value, str) and has_too_many_values(value):
        raise invalid(place, f"may hold at most {MOST_VALUES:,} values")
    try:
        value = orjson.loads(value) if isinstance(value, str) else value
    except orjson.JSONDecodeError:
        raise invalid(place, "is not JSON; a limit on the length of attributes may have cut it") from None
    if not (isinstance(value, list) and all(isinstance(item, dict) for item in value)):
        raise invalid(place, "must be an array of objects")
    return value


def _messages(attributes: Json, name: str) -> list[Message]:
    if not (found := _objects(attributes.get(name, []), name)):
        raise invalid(name, "is missing; have the instrumentation record message content on its spans")
    messages = []
    for index, message in enumerate(found):
        place = f"{name}[{index}]"
        role = need(message, "role", str, place)
        parts = _parts(_objects(message.get("parts"), f"{place}.parts"), f"{place}.parts")
        if role in ("system", "developer"):
            messages.append(Message("system", parts))
        else:
            messages.append(Message("assistant" if role in ("assistant", "model") else "user", parts))
    return messages


def _parts(parts: list[Json], place: str) -> tuple[Part, ...]:
    return tuple(_part(part, f"{place}[{index}]") for index, part in enumerate(parts))


def _part(part: Json, place: str) -> Part:
    def text(name: str) -> str:
        return maybe(part, name, str, place) or ""

    attachment = Image if part.get("modality") == "image" else Document
    match kind := need(part, "type", str, place):
        case "text":
            return Text(text("content"))
        case "reasoning":
            return Reasoning(text("content"))
        case "tool_call":
            return ToolCall(text("id"), text("name"), _as_text(part.get("arguments") or {}))
        case "tool_call_response":
            return ToolResult(text("id"), (Text(_as_text(part.get("response", part.get("result")))),))
        case "uri":
            return attachment(text("uri"))
        case "blob":
            return attachment(f"data:{text('mime_type')};base64,{text('content')}")
    return read_foreign(kind[:100], part)


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()
