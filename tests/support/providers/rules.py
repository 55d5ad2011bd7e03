"""What the real APIs refuse, from their documentation and the official packages' types."""

import re

from tests.support.providers.script import signature_of

_NAME = re.compile(r"[a-zA-Z0-9_-]+")
_SHARED_BY_OPENAI = (
    "model stream stream_options tools tool_choice parallel_tool_calls temperature top_p user metadata store "
    "service_tier safety_identifier prompt_cache_key prompt_cache_retention prompt_cache_options top_logprobs "
)
_CHAT_FIELDS = _SHARED_BY_OPENAI + (
    "messages max_tokens max_completion_tokens n stop seed logprobs logit_bias frequency_penalty audio "
    "presence_penalty response_format reasoning_effort verbosity modalities prediction functions function_call"
)
_RESPONSES_FIELDS = _SHARED_BY_OPENAI + (
    "input instructions max_output_tokens max_tool_calls include reasoning text truncation background prompt "
    "previous_response_id conversation context_management client_metadata"
)
_MESSAGES_FIELDS = (
    "model messages system max_tokens stream tools tool_choice thinking output_config metadata stop_sequences "
    "temperature top_p top_k cache_control container service_tier inference_geo speed diagnostics"
)


class Refusal(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Refusal(message)


def check(protocol, body, headers):
    """Raises Refusal where the real API would answer 400."""
    try:
        require(isinstance(body["model"], str), "model must be a string")
        {"chat": _chat, "messages": _messages, "responses": _responses}[protocol](body, headers)
    except (KeyError, TypeError, AttributeError, IndexError) as error:
        raise Refusal(f"A field is missing or has the wrong type: {error!r}") from error


def _only(fields, allowed):
    extra = sorted(set(fields) - set(allowed.split()))
    require(not extra, f"Unknown fields: {', '.join(extra)}")


def _name(name, longest=64):
    require(_NAME.fullmatch(name) and len(name) <= longest, f"{name!r} does not match the pattern")


def _strict(holder, key):
    def closed(node):
        if isinstance(node, dict) and node.get("type") == "object":
            require(node.get("additionalProperties") is False, "additionalProperties must be false")
            require(set(node.get("properties", {})) == set(node.get("required", [])), "all must be required")
            for inner in node.get("properties", {}).values():
                closed(inner)

    if holder.get("strict"):
        closed(holder[key])


def _chat(body, headers):
    _only(body, _CHAT_FIELDS)
    require(body["messages"], "messages must not be empty")
    require(body.get("stream") or "stream_options" not in body, "stream_options needs stream")
    require(not ("max_tokens" in body and "max_completion_tokens" in body), "Give one output limit")
    require(body.get("tools") != [], "tools must not be empty")
    require(body.get("tools") or not {"tool_choice", "parallel_tool_calls"} & set(body), "There are no tools")
    require(isinstance(body.get("stop"), str) or len(body.get("stop") or ()) <= 4, "At most 4 stop sequences")
    for tool in body.get("tools") or ():
        require(tool["type"] in ("function", "custom"), "Unknown tool type")
        _name(tool[tool["type"]]["name"])
        _strict(tool[tool["type"]], "parameters")
    _strict((body.get("response_format") or {}).get("json_schema", {}), "schema")
    awaited = []
    for message in body["messages"]:
        role, content = message["role"], message.get("content")
        require(role in ("system", "developer", "user", "assistant", "tool"), "Unknown role")
        require(content is not None or message.get("tool_calls"), "content is required")
        for part in content if isinstance(content, list) else ():
            kinds = ("text", "image_url", "input_audio", "file") if role == "user" else ("text", "refusal")
            require(part["type"] in kinds, f"A {role} message cannot hold {part['type']}")
        if role == "tool":
            require(message["tool_call_id"] in awaited, "A tool message must answer a preceding tool call")
            awaited.remove(message["tool_call_id"])
            continue
        require(not awaited, "Tool calls must be followed by tool messages that answer each")
        require(message.get("tool_calls") != [], "tool_calls must not be empty")
        for call in message.get("tool_calls") or ():
            require(len(call["id"]) <= 40, "A tool call id has at most 40 characters")
            _name(call[call["type"]]["name"])
            require(
                call["type"] == "custom" or isinstance(call["function"]["arguments"], str), "Not a string"
            )
            awaited.append(call["id"])
    require(not awaited, "Tool calls must be followed by tool messages that answer each")


def _responses(body, headers):
    _only(body, _RESPONSES_FIELDS)
    require((body.get("max_output_tokens") or 16) >= 16, "max_output_tokens must be at least 16")
    for tool in body.get("tools") or ():
        if tool["type"] in ("function", "custom", "namespace"):
            _name(tool["name"])
            _strict(tool, "parameters")
    _strict((body.get("text") or {}).get("format") or {}, "schema")
    items = [] if isinstance(body["input"], str) else body["input"]
    awaited = []
    for item, following in zip(items, [*items[1:], {"role": "user"}], strict=False):
        kind = item.get("type", "message")
        if kind == "message":
            require(item["role"] in ("system", "developer", "user", "assistant"), "Unknown role")
            kinds = (
                "output_text refusal" if item["role"] == "assistant" else "input_text input_image input_file"
            )
            for part in item["content"] if isinstance(item["content"], list) else ():
                require(part["type"] in kinds.split(), f"A {item['role']} message cannot hold {part['type']}")
        elif kind == "reasoning":
            text = "".join(part["text"] for part in item["summary"])
            require(item["encrypted_content"] == signature_of(text), "The encrypted content is not valid")
            require(following.get("role", "assistant") == "assistant", "Reasoning needs its following item")
        elif kind in ("function_call", "custom_tool_call"):
            require(0 < len(item["call_id"]) <= 64, "A call id has at most 64 characters")
            _name(item["name"])
            awaited.append(item["call_id"])
        elif kind.endswith("_call_output") and not body.get("previous_response_id"):
            require(item["call_id"] in awaited, "No tool call found for this output")
            awaited.remove(item["call_id"])
    require(not awaited, "No tool output found for a call")


def _messages(body, headers):
    require("anthropic-version" in headers, "anthropic-version: header is required")
    if "anthropic-beta" not in headers:
        _only(body, _MESSAGES_FIELDS)
    require(isinstance(body["max_tokens"], int), "max_tokens: must be an integer")
    require(0 <= body.get("temperature", 1) <= 1, "temperature: range is 0 to 1")
    require(not ("temperature" in body and "top_p" in body), "temperature and top_p cannot both be given")
    require(all(stop.strip() for stop in body.get("stop_sequences", ())), "A stop sequence cannot be blank")
    for tool in body.get("tools", ()):
        _name(tool["name"], 128)
        require("type" in tool or tool["input_schema"]["type"] == "object", "input_schema must be an object")
    turns = _joined_turns(body["messages"])
    require(turns[0][0] == "user", "The first message must have the user role")
    _check_turns(turns)
    _check_thinking(body, turns)
    blocks = [
        *body.get("tools", ()),
        *_blocks(body.get("system", [])),
        *(b for _, each in turns for b in each),
    ]
    require(all(block["text"].strip() for block in blocks if block.get("type") == "text"), "Text is blank")
    ttls = [each["cache_control"].get("ttl", "5m") for each in (*blocks, body) if each.get("cache_control")]
    require(len(ttls) <= 4, "A maximum of 4 blocks with cache_control may be provided")
    require(ttls == sorted(ttls), "A 1h cache_control block must not come after a 5m one")


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _joined_turns(messages):
    turns = []
    for message in messages:
        require(message["role"] in ("user", "assistant", "system"), "Unknown role")
        require(message["content"] or message["role"] == "system", "A message must have content")
        if not turns or turns[-1][0] != message["role"]:
            turns.append((message["role"], []))
        turns[-1][1].extend(_blocks(message["content"]))
    return turns


def _check_turns(turns):
    seen, awaited = set(), []
    for _, blocks in turns:
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        require(sorted(results) == sorted(awaited), "Each tool_use needs its tool_result in the next message")
        require(all("tool_use_id" in block for block in blocks[: len(results)]), "Results must come first")
        awaited = []
        for block in blocks:
            if block["type"] == "tool_use":
                _name(block["id"], 256)
                require(block["id"] not in seen, "tool_use ids must be unique")
                require(isinstance(block["input"], dict), "input: must be an object")
                seen.add(block["id"])
                awaited.append(block["id"])
            elif block["type"] == "thinking":
                require(
                    block["signature"] == signature_of(block["thinking"]), "Invalid signature in thinking"
                )
                require("cache_control" not in block, "A thinking block cannot be cached")
            elif block["type"] == "redacted_thinking":
                require(block["data"] == signature_of(""), "Invalid data in redacted_thinking")
    require(not awaited, "Each tool_use needs its tool_result in the next message")
    role, blocks = turns[-1]
    last = blocks[-1].get("text", "") if blocks else ""
    require(role != "assistant" or last == last.rstrip(), "The final answer cannot end with whitespace")


def _check_thinking(body, turns):
    thinking = body.get("thinking", {"type": "disabled"})
    if thinking["type"] == "disabled":
        require("clear_thinking" not in str(body.get("context_management")), "clear_thinking needs thinking")
        return
    require(body.get("temperature", 1) == 1, "temperature may only be 1 when thinking is on")
    if thinking["type"] == "enabled":
        require(1024 <= thinking["budget_tokens"] < body["max_tokens"], "budget_tokens is out of range")
        require(
            body.get("tool_choice", {}).get("type") not in ("any", "tool"), "Thinking cannot force a tool"
        )
        spoken = [blocks for role, blocks in turns if role != "system"]
        opening = None
        while len(spoken) > 1 and spoken.pop()[0]["type"] == "tool_result":
            opening = spoken.pop()[0]["type"]
        require(opening in (None, "thinking", "redacted_thinking"), "The tool loop must start with thinking")
