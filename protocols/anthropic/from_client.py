"""A surveyed Messages request, read into the neutral form."""

from collections.abc import Iterator

import orjson

from protocols.anthropic.survey import is_failure, without_billing_line
from protocols.foreign import read_foreign
from protocols.messages import Document, Foreign, Image, Message, Part, Reasoning, Text, ToolCall, ToolResult
from protocols.prompt import (
    OutputFormat,
    Prompt,
    Thinking,
    ToolChoice,
    cannot_translate,
    check_tool_choice,
    unread_fields,
)
from protocols.seals import is_sealed, unseal
from protocols.shapes import NUMBER, maybe, need, objects, strings
from protocols.target import effort_of_budget
from protocols.tools import Tool, object_schema
from protocols.wire import Json, Protocol

_READ = frozenset(
    (
        *("model", "messages", "system", "stream", "max_tokens", "metadata", "cache_control", "thinking"),
        *("tools", "tool_choice", "output_config", "output_format", "temperature", "top_p", "stop_sequences"),
    )
)
# The text that follows Anthropic's own tools sums up what they did, and added tools are offered from the start.
_DISPENSABLE = ("_tool_use", "_tool_result", "tool_addition", "tool_removal")


def read_messages(document: Json) -> list[Message]:
    messages = [Message(each["role"], _parts(each.get("content"))) for each in document["messages"]]
    system = [
        without_billing_line(part.text) for part in _parts(document.get("system")) if type(part) is Text
    ]
    return (
        [Message("system", tuple(Text(text) for text in system if text)), *messages]
        if any(system)
        else messages
    )


def _parts(content: str | list[Json] | None) -> tuple[Part, ...]:
    if isinstance(content, str):
        return (Text(content),)
    parts: list[Part] = []
    for block in content or ():
        kind = block["type"]
        if kind == "text":
            parts.append(Text(block["text"]))
        elif kind == "tool_use":
            parts.append(
                ToolCall(block["id"], block["name"], orjson.dumps(block.get("input") or {}).decode())
            )
        elif kind == "tool_result":
            parts.append(ToolResult(block["tool_use_id"], _parts(block.get("content")), is_failure(block)))
        elif kind in ("thinking", "redacted_thinking"):
            parts.append(_reasoning(block))
        elif kind in ("image", "document"):
            parts += (*_attachment(block), *_document_settings(block))
        elif kind == "search_result":
            parts += (Text(f"{block.get('title')} ({block.get('source')})"), *_parts(block.get("content")))
        elif kind == "tool_reference":
            parts.append(Text(f"The tool {block.get('tool_name')} is available."))
        elif kind == "compaction" and block.get("content"):
            parts.append(Text(block["content"]))
        else:
            parts.append(read_foreign(kind, block, essential=not kind.endswith(_DISPENSABLE)))
    return tuple(parts)


def _reasoning(block: Json) -> Reasoning:
    key = "signature" if block["type"] == "thinking" else "data"
    text, proof = block.get("thinking") or "", block.get(key) or ""
    return unseal(text, proof) if is_sealed(proof) else Reasoning(text, Protocol.MESSAGES, "", {key: proof})


def _attachment(block: Json) -> tuple[Part, ...]:
    source = block["source"]
    title = (Text(block["title"]),) if block.get("title") else ()
    match source["type"]:
        case "text":
            return (*title, Text(source["data"]))
        case "content":
            return (*title, *_parts(source.get("content")))
        case "base64":
            url = f"data:{source['media_type']};base64,{source['data']}"
        case "url":
            url = source["url"]
        case other:
            return (Foreign(f"{block['type']}.{other}"),)
    return (Image(url) if block["type"] == "image" else Document(url, block.get("title")),)


def _document_settings(block: Json) -> Iterator[Part]:
    if type(context := block.get("context")) is str:
        yield Text(context)
    if type(citations := block.get("citations")) is dict and citations.get("enabled"):
        yield Foreign("citations", essential=False)


def read_prompt(document: Json, messages: list[Message]) -> Prompt:
    if document.get("mcp_servers"):
        raise cannot_translate("mcp_servers")
    dropped = unread_fields(document, _READ)
    tools = _tools(document, dropped)
    choice = document.get("tool_choice") or {}
    return Prompt(
        messages=messages,
        tools=tools,
        tool_choice=check_tool_choice(_tool_choice(choice), tools),
        parallel_tools=False if choice.get("disable_parallel_tool_use") else None,
        output_format=_output_format(document),
        thinking=_thinking(document),
        temperature=maybe(document, "temperature", NUMBER),
        top_p=maybe(document, "top_p", NUMBER),
        user=maybe(maybe(document, "metadata", dict) or {}, "user_id", str, "metadata"),
        stop=strings(document, "stop_sequences"),
        dropped=dropped,
    )


def _tools(document: Json, dropped: list[str]) -> list[Tool]:
    tools = {}
    for tool, place in (*objects(document, "tools"), *_added_tools(document)):
        if (kind := maybe(tool, "type", str, place)) not in (None, "custom"):
            dropped.append(f"tools.{tool.get('name') or kind}")
            continue
        name, description = need(tool, "name", str, place), maybe(tool, "description", str, place)
        schema = object_schema(maybe(tool, "input_schema", dict, place))
        tools[name] = Tool(name, description, schema, maybe(tool, "strict", bool, place))
    return list(tools.values())


def _added_tools(document: Json) -> Iterator[tuple[Json, str]]:
    for index, message in enumerate(document["messages"]):
        if message["role"] == "system" and type(message.get("content")) is list:
            for block, place in objects(message, "content", f"messages[{index}]"):
                added = need(block, "tool", dict, place) if block["type"] == "tool_addition" else {}
                if definition := maybe(added, "definition", dict, f"{place}.tool"):
                    yield definition, f"{place}.tool.definition"


def _tool_choice(choice: Json) -> ToolChoice | None:
    if not choice:
        return None
    kind = need(choice, "type", str, "tool_choice")
    if kind == "tool":
        return ToolChoice("required", need(choice, "name", str, "tool_choice"))
    return ToolChoice("required" if kind == "any" else kind)


def _output_format(document: Json) -> OutputFormat | None:
    asked = maybe(document.get("output_config") or {}, "format", dict, "output_config")
    asked = asked or maybe(document, "output_format", dict)
    return OutputFormat(need(asked, "schema", dict, "output_config.format"), strict=True) if asked else None


def _thinking(document: Json) -> Thinking | None:
    thinking = document.get("thinking") or {}
    effort = (document.get("output_config") or {}).get("effort")
    if thinking.get("type") == "disabled":
        return Thinking("thinking", "none")
    if budget := thinking.get("budget_tokens"):
        return Thinking("thinking", effort or effort_of_budget(budget))
    if thinking:
        return Thinking("thinking", effort or "medium")
    return Thinking("output_config.effort", effort) if effort else None
