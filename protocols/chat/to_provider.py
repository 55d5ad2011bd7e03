"""A neutral prompt, written for a Chat provider."""

from protocols.chat.from_provider import REASONING_FIELDS
from protocols.chat.survey import LONGEST_ID
from protocols.messages import Document, Image, Message, Part, Reasoning, Text, ToolCall, ToolResult, text_of
from protocols.prompt import OutputFormat, Prompt, cannot_translate, plain_text, result_text, turns
from protocols.schemas import can_be_strict, for_openai
from protocols.shapes import present
from protocols.target import Fitting
from protocols.tools import Tool, provider_name, short_id
from protocols.wire import Json, Protocol

_MOST_STOPS = 4
_ATTACHED = "The result is attached to the next message."


def write_prompt(prompt: Prompt, fitting: Fitting) -> Json:
    target = fitting.target
    document = present(
        model=target.model,
        messages=_messages(prompt, fitting),
        temperature=prompt.temperature,
        top_p=prompt.top_p,
        stop=prompt.stop[:_MOST_STOPS] or None,
        reasoning_effort=fitting.effort(prompt.thinking),
        response_format=_response_format(prompt.output_format),
        **{target.max_tokens_field or "max_tokens": fitting.optional_output_limit()},
    )
    if len(prompt.stop) > _MOST_STOPS:
        fitting.drop("stop_sequences")
    # Many compatible servers refuse fields they do not know, and none of these changes the answer.
    for name in (*prompt.openai_settings, *(["user"] if prompt.user else [])):
        fitting.drop(name)
    if prompt.tools:
        document["tools"] = [_tool(tool) for tool in prompt.tools]
        if choice := prompt.tool_choice:
            named = choice.name and {"type": "function", "function": {"name": prompt.chosen_name()}}
            document["tool_choice"] = named or choice.mode
        if prompt.parallel_tools is False:
            document["parallel_tool_calls"] = False
    if fitting.stream:
        document["stream"] = True
        if "stream_options" not in target.unsupported_parameters:
            document["stream_options"] = {"include_usage": True}
    return document


def _tool(tool: Tool) -> Json:
    function = present(
        name=provider_name(tool.name, tool.namespace),
        description=tool.description,
        parameters=tool.schema,
        strict=True if tool.strict and can_be_strict(tool.schema) else None,
    )
    return {"type": "function", "function": function}


def _response_format(output: OutputFormat | None) -> Json | None:
    if output is None:
        return None
    if output.schema is None:
        return {"type": "json_object"}
    return {"type": "json_schema", "json_schema": for_openai(output)}


def _messages(prompt: Prompt, fitting: Fitting) -> list[Json]:
    system, conversation = prompt.split_system()
    written = [{"role": "system", "content": text}] if (text := text_of(system)) else []
    for turn in turns(conversation, system_in_place=bool(fitting.target.mid_conversation_system)):
        if turn.role == "assistant":
            written.append(_answer(turn, fitting))
        elif turn.role == "system":
            written.append({"role": "system", "content": turn.text})
        else:
            written += _user_turn(turn)
    return written


def _user_turn(turn: Message) -> list[Json]:
    written: list[Json] = []
    rest: list[Part] = []
    for part in turn.parts:
        if isinstance(part, ToolResult):
            # A tool message holds text only, so its images follow in a user message.
            attached = [each for each in part.parts if isinstance(each, Image | Document)]
            text = result_text(part) or (_ATTACHED if attached else "")
            call_id = short_id(part.call_id, LONGEST_ID)
            written.append({"role": "tool", "tool_call_id": call_id, "content": text})
            if attached:
                rest += [Text(f"Attached to the result of tool call {call_id}:"), *attached]
        elif isinstance(part, Text | Image | Document):
            rest.append(part)
    if rest:
        plain = plain_text(rest)
        written.append(
            {"role": "user", "content": [_part(each) for each in rest] if plain is None else plain}
        )
    return written


def _part(part: Part) -> Json:
    if isinstance(part, Image):
        detail = part.detail if part.detail in ("low", "high") else None
        return {"type": "image_url", "image_url": present(url=part.url, detail=detail)}
    if isinstance(part, Document):
        if not part.url.startswith("data:"):
            raise cannot_translate("A document given by its address", "send its content instead")
        return {"type": "file", "file": {"filename": part.name or "document.pdf", "file_data": part.url}}
    return {"type": "text", "text": text_of([part])}


def _answer(turn: Message, fitting: Fitting) -> Json:
    calls = [(call.id, _call(call)) for call in turn.tool_calls]
    message: Json = {"role": "assistant", "content": turn.text or (None if calls else "")}
    if calls:
        message["tool_calls"] = [call for _, call in calls]
    by_id = dict(calls)
    thoughts: dict[str, list[str]] = {}
    for part in turn.parts:
        if not isinstance(part, Reasoning):
            continue
        if part.origin != Protocol.CHAT or part.model != fitting.target.model:
            fitting.drop("reasoning_history")
        elif (name := part.state.get("field")) in REASONING_FIELDS:
            thoughts.setdefault(name, []).append(part.text)
        elif "reasoning_details" in part.state:
            message["reasoning_details"] = part.state["reasoning_details"]
        elif call := by_id.get(str(part.state.get("call"))):
            call["extra_content"] = part.state.get("extra_content")
    return message | {name: "".join(texts) for name, texts in thoughts.items()}


def _call(call: ToolCall) -> Json:
    function = {"name": provider_name(call.name, call.namespace), "arguments": call.arguments}
    return {"id": short_id(call.id, LONGEST_ID), "type": "function", "function": function}
