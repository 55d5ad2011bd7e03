"""A neutral prompt, written for an Anthropic provider."""

import base64
import hashlib
from collections.abc import Sequence

import orjson

from protocols.anthropic.caching import keep_valid_markers, mark, marker
from protocols.anthropic.thinking import budgeted, may_think
from protocols.errors import invalid
from protocols.messages import Document, Image, Message, Part, Reasoning, Text, ToolCall, ToolResult
from protocols.prompt import Prompt, turns
from protocols.schemas import as_anthropic_input, for_anthropic, has_free_keys
from protocols.shapes import present
from protocols.target import Fitting
from protocols.tools import Tool, UniqueIds, arguments_object, provider_name
from protocols.wire import Json, Protocol

DEFAULT_MAX_TOKENS = 8192
_JSON_ONLY = "Answer with one JSON object and nothing else: no prose, and no code fence."
_OPENING = "(The conversation begins.)"


def write_prompt(prompt: Prompt, fitting: Fitting) -> Json:
    target = fitting.target
    opening, conversation = prompt.split_system()
    ids = UniqueIds()
    system = _blocks([part for part in opening if isinstance(part, Text)], ids, fitting)
    tools = [_tool(tool) for tool in prompt.tools]
    messages = _messages(conversation, ids, fitting)
    config: Json = {}
    if output := prompt.output_format:
        if output.schema is None:
            system.append({"type": "text", "text": _JSON_ONLY})
        elif has_free_keys(output.schema):
            asked = f"{_JSON_ONLY} It must follow this schema: {orjson.dumps(output.schema).decode()}"
            system.append({"type": "text", "text": asked})
            fitting.drop("schema_enforcement")
        else:
            config["format"] = {"type": "json_schema", "schema": for_anthropic(output.schema)}
    document = present(
        model=target.model,
        max_tokens=fitting.output_limit(target.max_output_tokens or DEFAULT_MAX_TOKENS),
        system=system or None,
        messages=messages,
        tools=tools or None,
        tool_choice=_tool_choice(prompt),
        stop_sequences=[stop for stop in prompt.stop if stop.strip()] or None,
        # Anthropic refuses ids that are long or look like an email address.
        metadata={"user_id": hashlib.sha256(prompt.user.encode()).hexdigest()} if prompt.user else None,
        stream=fitting.stream or None,
    )
    if not all(stop.strip() for stop in prompt.stop):
        fitting.drop("stop")
    for name in prompt.openai_settings:
        fitting.drop(name)
    _add_thinking(document, config, prompt, fitting)
    _add_sampling(document, prompt, fitting)
    if config:
        document["output_config"] = config
    blocks = [*tools, *system, *(block for message in messages for block in message["content"])]
    mark(document, keep_valid_markers(blocks), fitting)
    return document


def _add_thinking(document: Json, config: Json, prompt: Prompt, fitting: Fitting) -> None:
    if prompt.thinking is None or prompt.thinking.effort == "none":
        return
    if (effort := fitting.effort(prompt.thinking)) is None:
        return
    style = fitting.target.reasoning
    if style != "Budget":
        config["effort"] = effort
    if style != "Effort":
        adaptive = {"type": "adaptive"}
        document["thinking"] = (
            budgeted(effort, None, document["max_tokens"]) if style == "Budget" else adaptive
        )
        if document["thinking"] is None or not may_think(document):
            del document["thinking"]
            fitting.drop(prompt.thinking.asked_as)


def _add_sampling(document: Json, prompt: Prompt, fitting: Fitting) -> None:
    """Anthropic takes one of the two, from 0 to 1, and neither while thinking or on adaptive models."""
    allowed = "thinking" not in document and fitting.target.reasoning != "Adaptive"
    for name, value in (("temperature", prompt.temperature), ("top_p", prompt.top_p)):
        if value is None:
            continue
        if allowed:
            document[name] = min(value, 1)
        if not allowed or value > 1:
            fitting.drop(name)
        allowed = False


def _tool(tool: Tool) -> Json:
    schema = as_anthropic_input(tool.schema)
    return present(
        name=provider_name(tool.name, tool.namespace),
        description=tool.description,
        input_schema=for_anthropic(schema) if tool.strict else schema,
        strict=tool.strict or None,
        cache_control=marker(tool.cache) if tool.cache else None,
    )


def _tool_choice(prompt: Prompt) -> Json | None:
    choice = prompt.tool_choice
    if not prompt.tools or (choice is None and prompt.parallel_tools is not False):
        return None
    mode = choice.mode if choice else "auto"
    written: Json = {"type": "any" if mode == "required" else mode}
    if choice and choice.name:
        written = {"type": "tool", "name": prompt.chosen_name()}
    if prompt.parallel_tools is False and mode != "none":
        written["disable_parallel_tool_use"] = True
    return written


def _messages(conversation: list[Message], ids: UniqueIds, fitting: Fitting) -> list[Json]:
    joined = turns(conversation, system_in_place=bool(fitting.target.mid_conversation_system))
    messages: list[Json] = []
    for index, turn in enumerate(joined):
        role = turn.role
        # A system message may stand only between a user's turn and the answer to it.
        following = joined[index + 1].role if index + 1 < len(joined) else "assistant"
        if role == "system" and (following != "assistant" or joined[index - 1].role != "user"):
            role = "user"
        blocks = _blocks(turn.parts, ids, fitting)
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += blocks
        elif blocks:
            messages.append({"role": role, "content": blocks})
    if not messages or messages[0]["role"] != "user":
        messages.insert(0, {"role": "user", "content": [{"type": "text", "text": _OPENING}]})
    last = messages[-1]["content"][-1]
    if messages[-1]["role"] == "assistant" and last["type"] == "text":
        last["text"] = last["text"].rstrip()
    return messages


def _blocks(parts: Sequence[Part], ids: UniqueIds, fitting: Fitting) -> list[Json]:
    blocks = []
    for part in parts:
        if block := _block(part, ids, fitting):
            if ttl := getattr(part, "cache", None):
                block["cache_control"] = marker(ttl)
            blocks.append(block)
    return blocks


def _block(part: Part, ids: UniqueIds, fitting: Fitting) -> Json | None:
    match part:
        case Text() if part.text.strip():
            return {"type": "text", "text": part.text}
        case ToolCall():
            name, arguments = provider_name(part.name, part.namespace), arguments_object(part.arguments)
            return {"type": "tool_use", "id": ids.for_call(part.id), "name": name, "input": arguments}
        case ToolResult():
            content = _blocks(part.parts, ids, fitting)
            markers = [block.pop("cache_control") for block in content if "cache_control" in block]
            return present(
                type="tool_result",
                tool_use_id=ids.for_result(part.call_id),
                content=content or None,
                is_error=part.is_error or None,
                cache_control=markers[-1] if markers else None,
            )
        case Image() | Document():
            return {"type": part.type, "source": _source(part.url)}
        case Reasoning(origin=Protocol.MESSAGES, state={"signature": signature}) if signature:
            return {"type": "thinking", "thinking": part.text, "signature": signature}
        case Reasoning(origin=Protocol.MESSAGES, state={"data": data}):
            return {"type": "redacted_thinking", "data": data}
        case Reasoning():
            fitting.drop("reasoning_history")
    return None


def _source(url: str) -> Json:
    if not url.startswith("data:"):
        return {"type": "url", "url": url}
    header, _, data = url.partition(",")
    if not header.endswith(";base64"):
        raise invalid("A data URL", "must be in base64")
    media_type = header.removeprefix("data:").partition(";")[0].lower().replace("image/jpg", "image/jpeg")
    # Anthropic takes only PDFs and images in base64.
    if media_type.startswith("text/") or media_type == "application/json":
        try:
            text = base64.b64decode(data).decode(errors="replace")
        except ValueError:
            raise invalid("A data URL", "must be in base64") from None
        return {"type": "text", "media_type": "text/plain", "data": text}
    return {"type": "base64", "media_type": media_type, "data": data}
