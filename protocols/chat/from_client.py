"""A surveyed Chat request, read into the neutral form."""

import orjson

from protocols.chat.survey import image_of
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
from protocols.survey import cache_ttl
from protocols.tools import Tool, free_text_tool, object_schema, wrap_free_text
from protocols.wire import Json

OPENAI_SETTINGS = ("prompt_cache_key", "prompt_cache_retention", "safety_identifier", "service_tier")
_READ = frozenset(
    (
        *(
            "model",
            "messages",
            "stream",
            "stream_options",
            "max_tokens",
            "max_completion_tokens",
            "n",
            "user",
        ),
        *("tools", "tool_choice", "parallel_tool_calls", "response_format", "reasoning_effort"),
        *("temperature", "top_p", "stop", "modalities", *OPENAI_SETTINGS),
    )
)


def read_messages(document: Json) -> list[Message]:
    return [_message(message) for message in document["messages"]]


def _message(message: Json) -> Message:
    role, content = message["role"], message.get("content") or ()
    parts = (Text(content),) if type(content) is str else tuple(map(_part, content))
    if role in ("tool", "function"):
        return Message("user", (ToolResult(message["tool_call_id" if role == "tool" else "name"], parts),))
    if role != "assistant":
        return Message("user" if role == "user" else "system", parts)
    if message.get("refusal"):
        parts += (Text(message["refusal"]),)
    if call := message.get("function_call"):
        parts += (read_foreign("function_call", call if type(call) is dict else {}),)
    return Message("assistant", (*_reasoning(message), *parts, *map(_call, message.get("tool_calls") or ())))


def _part(part: Json) -> Part:
    kind, cache = part["type"], cache_ttl(part, "")
    if kind in ("text", "refusal"):
        return Text(part[kind], cache)
    if kind == "image_url":
        image = image_of(part, "")
        return Image(image["url"], image.get("detail"), cache)
    if kind == "file" and (data := part["file"].get("file_data")):
        return Document(file_url(data), part["file"].get("filename"), cache)
    return Foreign(kind)


def file_url(data: str) -> str:
    return data if data.startswith("data:") else f"data:application/pdf;base64,{data}"


def _reasoning(message: Json) -> list[Reasoning]:
    details = [each for each in message.get("reasoning_details") or () if is_sealed(each.get("signature"))]
    if details:
        return [unseal(each.get("text") or "", each["signature"]) for each in details]
    return [Reasoning(message["reasoning_content"])] if message.get("reasoning_content") else []


def _call(call: Json) -> ToolCall:
    if call.get("type") == "custom":
        return ToolCall(call["id"], call["custom"]["name"], wrap_free_text(call["custom"].get("input") or ""))
    arguments = call["function"].get("arguments") or "{}"
    if type(arguments) is dict:
        arguments = orjson.dumps(arguments).decode()
    return ToolCall(call["id"], call["function"]["name"], arguments)


def read_prompt(document: Json, messages: list[Message]) -> Prompt:
    if (document.get("n") or 1) > 1:
        raise cannot_translate("n", "ask for one answer at a time")
    if document.get("functions"):
        raise cannot_translate("functions", "send them as tools")
    if "audio" in strings(document, "modalities"):
        raise cannot_translate("modalities")
    dropped = unread_fields(document, _READ)
    if any(each.get("name") for each in document["messages"] if each["role"] != "tool"):
        dropped.append("messages.name")
    tools = _tools(document, dropped)
    choice, tools = _tool_choice(document, tools)
    effort = maybe(document, "reasoning_effort", str)
    return Prompt(
        messages=messages,
        tools=tools,
        tool_choice=check_tool_choice(choice, tools),
        parallel_tools=maybe(document, "parallel_tool_calls", bool),
        output_format=_output_format(maybe(document, "response_format", dict) or {}),
        thinking=Thinking("reasoning_effort", effort) if effort else None,
        temperature=maybe(document, "temperature", NUMBER),
        top_p=maybe(document, "top_p", NUMBER),
        user=maybe(document, "user", str),
        stop=strings(document, "stop"),
        openai_settings=read_openai_settings(document),
        dropped=dropped,
    )


def read_openai_settings(document: Json) -> Json:
    return {name: value for name in OPENAI_SETTINGS if (value := maybe(document, name, str))}


def _tools(document: Json, dropped: list[str]) -> list[Tool]:
    tools = []
    for tool, place in objects(document, "tools"):
        kind = maybe(tool, "type", str, place) or "function"
        if kind not in ("function", "custom"):
            dropped.append(f"tools.{kind}")
            continue
        spec, at = need(tool, kind, dict, place), f"{place}.{kind}"
        name, description = need(spec, "name", str, at), maybe(spec, "description", str, at)
        if kind == "custom":
            grammar = maybe(maybe(spec, "format", dict, at) or {}, "grammar", dict, f"{at}.format") or {}
            tools.append(free_text_tool(name, description, maybe(grammar, "definition", str, f"{at}.format")))
        else:
            schema, strict = (
                object_schema(maybe(spec, "parameters", dict, at)),
                maybe(spec, "strict", bool, at),
            )
            tools.append(Tool(name, description, schema, strict, cache=cache_ttl(tool, place)))
    return tools


def _tool_choice(document: Json, tools: list[Tool]) -> tuple[ToolChoice | None, list[Tool]]:
    choice = document.get("tool_choice")
    if choice is None or type(choice) is str:
        return ToolChoice(choice) if choice else None, tools
    if need(document, "tool_choice", dict).get("type") != "allowed_tools":
        return ToolChoice("required", _chosen_name(choice, "tool_choice")), tools
    allowed, place = need(choice, "allowed_tools", dict, "tool_choice"), "tool_choice.allowed_tools"
    names = {_chosen_name(each, at) for each, at in objects(allowed, "tools", place)}
    return ToolChoice(need(allowed, "mode", str, place)), [tool for tool in tools if tool.name in names]


def _chosen_name(choice: Json, place: str) -> str:
    kind = "custom" if choice.get("type") == "custom" else "function"
    return need(need(choice, kind, dict, place), "name", str, f"{place}.{kind}")


def _output_format(asked: Json) -> OutputFormat | None:
    if asked.get("type") == "json_schema":
        spec = need(asked, "json_schema", dict, "response_format")
        return read_output_format("json_schema", spec, "response_format.json_schema")
    return read_output_format(asked.get("type"), asked, "response_format")


def read_output_format(kind: object, spec: Json, place: str) -> OutputFormat | None:
    if kind in (None, "text"):
        return None
    if kind == "json_object":
        return OutputFormat(None)
    if kind != "json_schema":
        raise cannot_translate(place)
    return OutputFormat(
        maybe(spec, "schema", dict, place),
        maybe(spec, "name", str, place) or "answer",
        maybe(spec, "description", str, place),
        maybe(spec, "strict", bool, place),
    )
