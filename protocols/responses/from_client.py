"""A surveyed Responses request, read into the neutral form."""

from protocols.chat.from_client import OPENAI_SETTINGS, file_url, read_openai_settings, read_output_format
from protocols.foreign import read_foreign
from protocols.messages import (
    Document,
    Foreign,
    Image,
    Message,
    Part,
    Reasoning,
    Role,
    Text,
    ToolCall,
    ToolResult,
)
from protocols.prompt import Prompt, Thinking, ToolChoice, cannot_translate, check_tool_choice, unread_fields
from protocols.responses.survey import RESULTS, TEXT_KEYS, kind_of
from protocols.seals import is_sealed, unseal
from protocols.shapes import NUMBER, maybe, need, objects
from protocols.tools import Tool, free_text_tool, object_schema, wrap_free_text
from protocols.wire import Json, Protocol

_READ = frozenset(
    (
        *(
            "model",
            "input",
            "instructions",
            "stream",
            "stream_options",
            "max_output_tokens",
            "user",
            "include",
        ),
        *("tools", "tool_choice", "parallel_tool_calls", "text", "reasoning", "temperature", "top_p"),
        *OPENAI_SETTINGS,
    )
)
# These point at state that only the provider which made it holds.
_STATEFUL = ("previous_response_id", "conversation", "prompt", "background")
# The text that follows these sums up what they found.
_HOSTED_CALLS = ("web_search_call", "file_search_call", "code_interpreter_call", "mcp_call", "mcp_list_tools")
_ROLES: dict[str, Role] = {
    "user": "user",
    "assistant": "assistant",
    "system": "system",
    "developer": "system",
}


def read_messages(document: Json) -> list[Message]:
    messages = [Message("system", (Text(document["instructions"]),))] if document.get("instructions") else []
    items = document.get("input")
    if type(items) is str:
        return [*messages, Message("user", (Text(items),))]
    answer: list[Part] = []
    for item in items or ():
        role, parts = _item(item)
        if role == "assistant":
            answer += parts
        elif parts:
            if answer:
                messages.append(Message("assistant", tuple(answer)))
                answer = []
            messages.append(Message(role, parts))
    return [*messages, Message("assistant", tuple(answer))] if answer else messages


def _item(item: Json) -> tuple[Role, tuple[Part, ...]]:
    kind = kind_of(item)
    if kind == "message":
        return _ROLES[item["role"]], _parts(item["content"])
    if kind in RESULTS:
        return "user", (ToolResult(item["call_id"], _parts(item.get("output"))),)
    if kind == "reasoning":
        return "assistant", (_reasoning(item),)
    if kind == "additional_tools":
        return "system", ()
    if kind == "function_call":
        arguments = item.get("arguments") or "{}"
    elif kind == "custom_tool_call":
        arguments = wrap_free_text(item.get("input") or "")
    else:
        return "assistant", (read_foreign(kind, item, essential=kind not in _HOSTED_CALLS),)
    return "assistant", (ToolCall(item["call_id"], item["name"], arguments, item.get("namespace")),)


def _parts(content: str | list[Json] | None) -> tuple[Part, ...]:
    return (Text(content),) if isinstance(content, str) else tuple(map(_part, content or ()))


def _part(part: Json) -> Part:
    kind = part["type"]
    if kind in TEXT_KEYS:
        return Text(part[TEXT_KEYS[kind]])
    if kind == "input_image" and part.get("image_url"):
        return Image(part["image_url"], part.get("detail"))
    if kind == "input_file" and (part.get("file_data") or part.get("file_url")):
        return Document(part.get("file_url") or file_url(part["file_data"]), part.get("filename"))
    return Foreign(kind)


def _reasoning(item: Json) -> Reasoning:
    text = "\n\n".join(part["text"] for part in item.get("summary") or item.get("content") or ())
    encrypted = item.get("encrypted_content") or ""
    return unseal(text, encrypted) if is_sealed(encrypted) else Reasoning(text, Protocol.RESPONSES)


def read_prompt(document: Json, messages: list[Message]) -> Prompt:
    for name in _STATEFUL:
        if document.get(name):
            raise cannot_translate(name, "send the whole conversation in input, and wait for the answer")
    dropped = unread_fields(document, _READ)
    text = maybe(document, "text", dict) or {}
    if text.get("verbosity"):
        dropped.append("text.verbosity")
    tools = _tools(document, "", None, dropped)
    for item, place in objects(document, "input") if type(document.get("input")) is list else ():
        if item.get("type") == "additional_tools":
            tools += _tools(item, place, None, dropped)
    choice, tools = _tool_choice(document, tools)
    output = maybe(text, "format", dict, "text") or {}
    effort = maybe(document.get("reasoning") or {}, "effort", str, "reasoning")
    return Prompt(
        messages=messages,
        tools=tools,
        tool_choice=check_tool_choice(choice, tools),
        parallel_tools=maybe(document, "parallel_tool_calls", bool),
        output_format=read_output_format(output.get("type"), output, "text.format"),
        thinking=Thinking("reasoning", effort) if effort else None,
        temperature=maybe(document, "temperature", NUMBER),
        top_p=maybe(document, "top_p", NUMBER),
        user=maybe(document, "user", str),
        openai_settings=read_openai_settings(document),
        dropped=dropped,
    )


def _tools(holder: Json, place: str, namespace: str | None, dropped: list[str]) -> list[Tool]:
    tools = []
    for tool, at in objects(holder, "tools", place):
        kind = need(tool, "type", str, at)
        if kind not in ("function", "custom", "namespace"):
            dropped.append(f"tools.{kind}")
            continue
        name, description = need(tool, "name", str, at), maybe(tool, "description", str, at)
        if kind == "namespace":
            tools += _tools(tool, at, name, dropped)
        elif kind == "custom":
            grammar = maybe(maybe(tool, "format", dict, at) or {}, "definition", str, f"{at}.format")
            tools.append(free_text_tool(name, description, grammar, namespace))
        else:
            schema = object_schema(maybe(tool, "parameters", dict, at))
            tools.append(Tool(name, description, schema, maybe(tool, "strict", bool, at), namespace))
    return tools


def _tool_choice(document: Json, tools: list[Tool]) -> tuple[ToolChoice | None, list[Tool]]:
    choice = document.get("tool_choice")
    if choice is None or type(choice) is str:
        return ToolChoice(choice) if choice else None, tools
    kind = need(need(document, "tool_choice", dict), "type", str, "tool_choice")
    if kind in ("function", "custom"):
        return ToolChoice("required", need(choice, "name", str, "tool_choice")), tools
    if kind != "allowed_tools":
        raise cannot_translate("tool_choice")
    names = {maybe(each, "name", str, at) for each, at in objects(choice, "tools", "tool_choice")}
    allowed = [tool for tool in tools if tool.name in names or (tool.namespace and tool.namespace in names)]
    return ToolChoice(need(choice, "mode", str, "tool_choice")), allowed
