"""Reading stored conversations, in whichever protocol's form they were saved."""

from typing import Any

import orjson

from protocols.dialects import DIALECTS
from protocols.errors import ApiError, invalid
from protocols.messages import Message
from protocols.wire import Json, Protocol

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "bot": "assistant", "gpt": "assistant"}
_ANTHROPIC_BLOCKS = ("tool_use", "tool_result", "thinking", "redacted_thinking", "image", "document")
_RESPONSES_BLOCKS = ("input_text", "output_text", "input_image", "input_file")
# Other formats' fields, whose content would be lost without a word.
_MISPLACED = {"text": "content", "message": "content", "value": "content", "toolCalls": "tool_calls"}


def read_transcript(messages: list[Json], system: Any = None) -> list[Message]:
    """Forgives what logs commonly do (other role names, results stored as objects, missing call ids).

    Raises ApiError, naming the message, for one that cannot be read at all.
    """
    if not isinstance(messages, list):
        raise invalid("messages", "must be an array")
    read = _read_one({"role": "system", "content": system}, "system") if system else []
    for index, message in enumerate(messages):
        read += _read_one(message, f"messages[{index}]")
    return read


def _read_one(message: Any, place: str) -> list[Message]:
    if not isinstance(message, dict):
        raise invalid(place, "must be an object")
    for found, wanted in _MISPLACED.items():
        if "role" in message and message.get(found) and wanted not in message:
            raise invalid(place, f'has "{found}" where OpenAI\'s form has "{wanted}"')
    try:
        message = _tidied(message)
        protocol = _protocol_of(message)
        key = "input" if protocol is Protocol.RESPONSES else "messages"
        DIALECTS[protocol].survey({key: [message]})
        read = DIALECTS[protocol].read_messages({key: [message]})
    except orjson.JSONEncodeError:
        raise invalid(place, "holds a value that is not JSON or is nested too deeply") from None
    except ApiError as error:
        raise ApiError(error.kind, error.message.replace(f"{key}[0]", place, 1), param=place) from None
    if protocol is not Protocol.CHAT and message.get("tool_calls") and read and not read[0].tool_calls:
        # Libraries that serve many providers log one's content blocks beside another's calls.
        [calls] = _read_one({"role": read[0].role, "tool_calls": message["tool_calls"]}, place)
        return [Message(read[0].role, (*read[0].parts, *calls.tool_calls))]
    return read


def _tidied(message: Json) -> Json:
    if "role" not in message:
        return message
    role = str(message["role"]).strip().lower()
    spoken = audio.get("transcript") if isinstance(audio := message.get("audio"), dict) else None
    tidy = message | {
        "role": _ROLES.get(role, role),
        "content": _content(spoken or message.get("content"), role),
    }
    if role == "tool":
        tidy["tool_call_id"] = str(message.get("tool_call_id") or "")
    if isinstance(calls := message.get("tool_calls"), list):
        tidy["tool_calls"] = [_call(call) if isinstance(call, dict) else call for call in calls]
    return tidy


def _content(content: Any, role: str) -> Any:
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list):
        blocks = [{"type": "text", "text": each} if isinstance(each, str) else each for each in content]
        if role != "tool" or all(isinstance(each, dict) and "text" in each for each in blocks):
            return blocks
    return orjson.dumps(content).decode()


def _call(call: Json) -> Json:
    function = {"arguments": call.get("args")} | call
    flat = {} if "function" in call or "custom" in call else {"type": "function", "function": function}
    return call | flat | {"id": str(call.get("id") or "")}


def _protocol_of(message: Json) -> Protocol:
    if "role" not in message and "type" in message:
        return Protocol.RESPONSES
    content = message.get("content")
    for block in content if isinstance(content, list) else ():
        kind = block.get("type") if isinstance(block, dict) else None
        if kind in _ANTHROPIC_BLOCKS or str(kind).endswith(("_tool_use", "_tool_result")):
            return Protocol.MESSAGES
        if kind in _RESPONSES_BLOCKS:
            return Protocol.RESPONSES
    return Protocol.CHAT
