"""A neutral prompt, written for a Responses provider."""

from protocols.messages import Document, Image, Message, Part, Reasoning, Text, ToolCall, ToolResult, text_of
from protocols.prompt import OutputFormat, Prompt, plain_text, result_text, turns
from protocols.schemas import can_be_strict, for_openai
from protocols.shapes import present
from protocols.target import Fitting
from protocols.tools import Tool, provider_name, short_id
from protocols.wire import Json, Protocol

ENCRYPTED_REASONING = "reasoning.encrypted_content"
_LONGEST_ID = 64
_LEAST_OUTPUT_TOKENS = 16


def write_prompt(prompt: Prompt, fitting: Fitting) -> Json:
    target = fitting.target
    system, conversation = prompt.split_system()
    instructions = text_of(system)
    items = _items(conversation, fitting)
    output = prompt.output_format
    # JSON mode is refused unless the input itself mentions JSON; the instructions do not count.
    if instructions and (not items or (output and output.schema is None)):
        items.insert(0, {"type": "message", "role": "system", "content": instructions})
        instructions = ""
    limit, effort = fitting.optional_output_limit(), fitting.effort(prompt.thinking)
    document = present(
        model=target.model,
        instructions=instructions or None,
        input=items,
        max_output_tokens=limit and max(limit, _LEAST_OUTPUT_TOKENS),
        temperature=prompt.temperature,
        top_p=prompt.top_p,
        reasoning=effort and {"effort": effort},
        text=output and {"format": _format(output)},
        # The other protocols leave nothing stored at the provider, so their clients do not expect it.
        store=False,
        include=None if target.reasoning in (None, "None") else [ENCRYPTED_REASONING],
        stream=fitting.stream or None,
        user=prompt.user and short_id(prompt.user, _LONGEST_ID),
        **prompt.openai_settings,
    )
    if prompt.stop:
        fitting.drop("stop")
    if prompt.tools:
        document["tools"] = [_tool(tool) for tool in prompt.tools]
        if choice := prompt.tool_choice:
            named = choice.name and {"type": "function", "name": prompt.chosen_name()}
            document["tool_choice"] = named or choice.mode
        if prompt.parallel_tools is False:
            document["parallel_tool_calls"] = False
    return document


def _format(output: OutputFormat) -> Json:
    if output.schema is None:
        return {"type": "json_object"}
    return {"type": "json_schema", "strict": False, **for_openai(output)}


def _tool(tool: Tool) -> Json:
    return present(
        type="function",
        name=provider_name(tool.name, tool.namespace),
        description=tool.description,
        parameters=tool.schema,
        # Left out, this means strict, which would make every optional argument a required one.
        strict=bool(tool.strict) and can_be_strict(tool.schema),
    )


def _items(conversation: list[Message], fitting: Fitting) -> list[Json]:
    items: list[Json] = []
    for turn in turns(conversation, system_in_place=fitting.target.mid_conversation_system is not False):
        if turn.role == "assistant":
            answer = [item for part in turn.parts if (item := _answer_item(part, fitting))]
            # Reasoning is refused without the item that it led to.
            while answer and answer[-1]["type"] == "reasoning":
                answer.pop()
            items += answer
            continue
        items += [_result(result) for result in turn.tool_results]
        if rest := [part for part in turn.parts if isinstance(part, Text | Image | Document)]:
            items.append({"type": "message", "role": turn.role, "content": [_part(part) for part in rest]})
    return items


def _answer_item(part: Part, fitting: Fitting) -> Json | None:
    match part:
        case Text() if part.text:
            return {"type": "message", "role": "assistant", "content": part.text}
        case ToolCall():
            name, call_id = provider_name(part.name, part.namespace), short_id(part.id, _LONGEST_ID)
            return {"type": "function_call", "call_id": call_id, "name": name, "arguments": part.arguments}
        case Reasoning(origin=Protocol.RESPONSES, state={"encrypted_content": encrypted}) if (
            part.model == fitting.target.model
        ):
            summary = [{"type": "summary_text", "text": part.text}] if part.text else []
            return present(
                type="reasoning", id=part.state.get("id"), summary=summary, encrypted_content=encrypted
            )
        case Reasoning():
            fitting.drop("reasoning_history")
    return None


def _result(result: ToolResult) -> Json:
    parts: list[Part] = [part for part in result.parts if isinstance(part, Text | Image | Document)]
    text = result_text(result)
    if text != result.text:
        parts = [Text(text), *(part for part in parts if not isinstance(part, Text))]
    output = [_part(part) for part in parts] if plain_text(parts) is None else text
    return {
        "type": "function_call_output",
        "call_id": short_id(result.call_id, _LONGEST_ID),
        "output": output,
    }


def _part(part: Part) -> Json:
    if isinstance(part, Image):
        return {"type": "input_image", "image_url": part.url, "detail": part.detail or "auto"}
    if isinstance(part, Document):
        if part.url.startswith("data:"):
            return {"type": "input_file", "filename": part.name or "document.pdf", "file_data": part.url}
        return {"type": "input_file", "file_url": part.url}
    return {"type": "input_text", "text": text_of([part])}
