"""An answer as each real API would send it: whole, or as a list of events."""

import json
import secrets

from tests.support.providers.script import signature_of


def whole(protocol, answer, request):
    return {"chat": _chat, "messages": _message, "responses": _response}[protocol](answer, request)


def events(protocol, answer, request):
    write = {"chat": _chat_events, "messages": _message_events, "responses": _response_events}[protocol]
    listed = list(write(answer, request))
    if protocol == "responses":
        return [event | {"sequence_number": number} for number, event in enumerate(listed)]
    return listed


def encode(event):
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event, ensure_ascii=False, separators=(',', ':'))}\n\n".encode()


def is_chunk(event):
    """Whether an event carries a piece of the answer."""
    if isinstance(event, str):
        return False
    if "choices" in event:
        return any(choice["delta"] and "role" not in choice["delta"] for choice in event["choices"])
    return event["type"] == "content_block_delta" or event["type"].endswith(".delta")


def error(protocol, status, message):
    names = {400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error"}
    if protocol == "messages":
        return {"type": "error", "error": {"type": names.get(status, "api_error"), "message": message}}
    return {
        "error": {"message": message, "type": names.get(status, "server_error"), "param": None, "code": None}
    }


def error_event(protocol, message):
    if protocol == "responses":
        return {"type": "error", "code": "server_error", "message": message, "param": None}
    return error(protocol, 500, message)


def _halves(text):
    return [half for half in (text[: len(text) // 2], text[len(text) // 2 :]) if half]


def _openai_usage(tokens, prompt, output):
    return tokens and {
        prompt: tokens.prompt,
        output: tokens.output,
        "total_tokens": tokens.prompt + tokens.output,
        f"{prompt}_details": {"cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_write},
        f"{output}_details": {"reasoning_tokens": 0},
    }


def _chat(answer, request):
    message = {"role": "assistant", "content": "".join(answer.chunks) or None}
    if answer.reasoning:
        message["reasoning_content"] = answer.reasoning
    if answer.calls:
        message["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.json}}
            for call in answer.calls
        ]
    reason = {"end": "stop", "refusal": "content_filter"}.get(answer.ending, answer.ending)
    return {
        "id": "chatcmpl-scripted",
        "object": "chat.completion",
        "created": 1,
        "model": request["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": _openai_usage(answer.usage, "prompt_tokens", "completion_tokens"),
    }


def _chat_events(answer, request):
    final = _chat(answer, request)
    head = final | {"object": "chat.completion.chunk", "usage": None}
    deltas = [{"role": "assistant", "content": ""}]
    deltas += [{"reasoning_content": half} for half in _halves(answer.reasoning)]
    deltas += [{"content": chunk} for chunk in answer.chunks]
    for index, call in enumerate(answer.calls):
        opening = {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": ""}}
        pieces = [opening, *({"function": {"arguments": half}} for half in _halves(call.json))]
        deltas += [{"tool_calls": [{"index": index, **piece}]} for piece in pieces]
    for delta in deltas:
        yield head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield head | {
        "choices": [{"index": 0, "delta": {}, "finish_reason": final["choices"][0]["finish_reason"]}]
    }
    if answer.usage and request.get("stream_options", {}).get("include_usage"):
        yield head | {"choices": [], "usage": final["usage"]}
    if answer.send_done:
        yield "[DONE]"


def _message(answer, request):
    content = []
    if answer.reasoning:
        signature = signature_of(answer.reasoning)
        content.append({"type": "thinking", "thinking": answer.reasoning, "signature": signature})
    if answer.chunks:
        content.append({"type": "text", "text": "".join(answer.chunks)})
    for call in answer.calls:
        arguments = call.arguments if isinstance(call.arguments, dict) else {}
        content.append({"type": "tool_use", "id": call.id, "name": call.name, "input": arguments})
    reasons = {"end": "end_turn", "length": "max_tokens", "tool_calls": "tool_use", "refusal": "refusal"}
    tokens = answer.usage
    return {
        "id": f"msg_{secrets.token_hex(8)}",
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "content": content,
        "stop_reason": reasons[answer.ending],
        "stop_sequence": None,
        "usage": {
            "input_tokens": tokens.input if tokens else 0,
            "output_tokens": tokens.output if tokens else 0,
            "cache_read_input_tokens": tokens.cache_read if tokens else 0,
            "cache_creation_input_tokens": tokens.cache_write if tokens else 0,
            "cache_creation": {
                "ephemeral_1h_input_tokens": tokens.for_an_hour,
                "ephemeral_5m_input_tokens": tokens.cache_write - tokens.for_an_hour,
            }
            if tokens
            else None,
        },
    }


def _message_events(answer, request):
    final = _message(answer, request)
    produced = final["usage"]["output_tokens"]
    usage = final["usage"] | {"output_tokens": min(1, produced)}
    yield {"type": "message_start", "message": final | {"content": [], "stop_reason": None, "usage": usage}}
    yield {"type": "ping"}
    calls = iter(answer.calls)
    for index, block in enumerate(final["content"]):
        if block["type"] == "text":
            emptied, deltas = {"text": ""}, [{"type": "text_delta", "text": chunk} for chunk in answer.chunks]
        elif block["type"] == "thinking":
            emptied = {"thinking": "", "signature": ""}
            deltas = [{"type": "thinking_delta", "thinking": half} for half in _halves(answer.reasoning)]
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        else:
            emptied = {"input": {}}
            deltas = [
                {"type": "input_json_delta", "partial_json": half} for half in _halves(next(calls).json)
            ]
        yield {"type": "content_block_start", "index": index, "content_block": block | emptied}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    delta = {"stop_reason": final["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": delta, "usage": {"output_tokens": produced}}
    yield {"type": "message_stop"}


def _response(answer, request):
    output = []
    if answer.reasoning:
        summary = [{"type": "summary_text", "text": answer.reasoning}]
        proof = signature_of(answer.reasoning)
        output.append(
            {"id": "rs_scripted", "type": "reasoning", "summary": summary, "encrypted_content": proof}
        )
    if answer.chunks:
        content = [{"type": "output_text", "text": "".join(answer.chunks), "annotations": []}]
        output.append(
            {
                "id": "msg_scripted",
                "type": "message",
                "role": "assistant",
                "status": "completed",
                "content": content,
            }
        )
    for number, call in enumerate(answer.calls):
        item = {"id": f"fc_{number}", "type": "function_call", "status": "completed"}
        output.append(item | {"call_id": call.id, "name": call.name, "arguments": call.json})
    reason = {"length": "max_output_tokens", "refusal": "content_filter"}.get(answer.ending)
    return {
        "id": "resp_scripted",
        "object": "response",
        "created_at": 1,
        "model": request["model"],
        "status": "incomplete" if reason else "completed",
        "incomplete_details": reason and {"reason": reason},
        "error": None,
        "output": output,
        "tools": [],
        "tool_choice": "auto",
        "parallel_tool_calls": True,
        "usage": _openai_usage(answer.usage, "input_tokens", "output_tokens"),
    }


def _response_events(answer, request):
    final = _response(answer, request)
    begun = final | {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
    yield {"type": "response.created", "response": begun}
    yield {"type": "response.in_progress", "response": begun}
    for index, item in enumerate(final["output"]):
        emptied, steps = _item_steps(item, answer)
        yield {"type": "response.output_item.added", "output_index": index, "item": item | emptied}
        for name, fields in steps:
            yield {"type": f"response.{name}", "item_id": item["id"], "output_index": index, **fields}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{final['status']}", "response": final}


def _item_steps(item, answer):
    if item["type"] == "function_call":
        steps = [("function_call_arguments.delta", {"delta": half}) for half in _halves(item["arguments"])]
        return {"arguments": ""}, [*steps, ("function_call_arguments.done", {"arguments": item["arguments"]})]
    if item["type"] == "message":
        key, part_name, text_name, pieces = "content", "content_part", "output_text", answer.chunks
    else:
        key, part_name, text_name = "summary", "reasoning_summary_part", "reasoning_summary_text"
        pieces = _halves(answer.reasoning)
    part, place = item[key][0], {f"{key}_index": 0}
    return {key: []}, [
        (f"{part_name}.added", place | {"part": part | {"text": ""}}),
        *((f"{text_name}.delta", place | {"delta": piece, "logprobs": []}) for piece in pieces),
        (f"{text_name}.done", place | {"text": part["text"], "logprobs": []}),
        (f"{part_name}.done", place | {"part": part}),
    ]
