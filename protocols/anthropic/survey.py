"""Checks the shape of a Messages request and gathers what routing needs."""

from protocols.errors import invalid
from protocols.seals import is_sealed
from protocols.shapes import blocks, count, maybe, need, objects
from protocols.survey import Slot, Survey, cache_ttl, role_of, text_slot
from protocols.tools import is_safe
from protocols.wire import Json

_ROLES = ("user", "assistant", "system")
# Claude Code adds this beside a tool search's result, in the place where a person's words would be.
_TOOL_LOADED = "Tool loaded."
_BILLING = "x-anthropic-billing-header:"


def without_billing_line(text: str) -> str:
    """Claude Code opens its system prompt with a line for Anthropic's accounts, different each time."""
    return text.partition("\n")[2] if text.startswith(_BILLING) else text


def is_anthropics_own(thinking: Json) -> bool:
    proof = thinking.get("signature" if thinking["type"] == "thinking" else "data")
    return bool(proof) and not is_sealed(proof)


def survey_request(document: Json) -> Survey:
    survey = Survey(max_output_tokens=count(document, "max_tokens", least=0))
    call_ids: set[str] = set()
    for name in ("thinking", "output_config", "tool_choice", "context_management"):
        maybe(document, name, dict)
    maybe(document.get("thinking") or {}, "budget_tokens", int, "thinking")
    maybe(document.get("output_config") or {}, "effort", str, "output_config")
    _note_marker(document, "", survey)
    for tool, place in objects(document, "tools"):
        survey.has_tools = True
        _note_marker(tool, place, survey)
    system = (holder[key] for holder, key in _content(document, "system", "", survey, call_ids))
    survey.system_texts = [text for text in map(without_billing_line, system) if text]
    messages = objects(document, "messages")
    if not messages:
        raise invalid("messages", "must hold at least one message")
    for message, place in messages:
        role = role_of(message, _ROLES, place)
        if role != "system" and message.get("content") is None:
            raise invalid(f"{place}.content", "must be a string or an array")
        survey.add_message(role, _content(message, "content", place, survey, call_ids))
        survey.has_late_system |= role == "system"
        survey.needs_repair |= role == "assistant" and not message["content"]
    return survey


def _content(holder: Json, key: str, place: str, survey: Survey, call_ids: set[str]) -> list[Slot]:
    if type(holder.get(key)) is str:
        return [(holder, key)]
    slots = []
    for block, at in blocks(holder, key, place):
        kind = need(block, "type", str, at)
        if "cache_control" in block:
            _note_marker(block, at, survey)
        if kind == "text":
            if not (survey.result_ids and block.get("text") == _TOOL_LOADED):
                slots.append(text_slot(block, "text", at))
            survey.needs_repair |= not block["text"].strip()
        elif kind == "tool_use":
            call_id = need(block, "id", str, at)
            need(block, "name", str, at)
            survey.other_texts.append(maybe(block, "input", dict, at) or "")
            survey.needs_repair |= call_id in call_ids or not is_safe(call_id) or block.get("input") is None
            call_ids.add(call_id)
        elif kind == "tool_result":
            result = _content(block, "content", at, survey, call_ids)
            survey.add_result(need(block, "tool_use_id", str, at), result, is_failure(block))
        elif kind in ("thinking", "redacted_thinking"):
            survey.other_texts.append(maybe(block, "thinking", str, at) or "")
            survey.encoded_bytes += len(
                maybe(block, "signature", str, at) or maybe(block, "data", str, at) or ""
            )
            survey.needs_repair |= not is_anthropics_own(block)
        elif kind in ("image", "document"):
            _attachment(block, at, survey, call_ids)
        elif kind == "compaction":
            survey.other_texts.append(maybe(block, "content", str, at) or "")
        elif kind == "search_result":
            survey.other_texts += [
                each[name] for each, name in _content(block, "content", at, survey, call_ids)
            ]
    return slots


def is_failure(result: Json) -> bool:
    return result.get("is_error") is True or result.get("status") == "failed"


def _attachment(block: Json, place: str, survey: Survey, call_ids: set[str]) -> None:
    maybe(block, "title", str, place)
    source, at = need(block, "source", dict, place), f"{place}.source"
    kind = need(source, "type", str, at)
    if kind == "text":
        survey.other_texts.append(need(source, "data", str, at))
    elif kind == "content":
        survey.other_texts += [each[key] for each, key in _content(source, "content", at, survey, call_ids)]
    else:
        for name in {"base64": ("media_type", "data"), "url": ("url",)}.get(kind, ()):
            need(source, name, str, at)
        add = survey.add_image if block["type"] == "image" else survey.add_document
        add(maybe(source, "data", str, at) or maybe(source, "url", str, at))


def _note_marker(holder: Json, place: str, survey: Survey) -> None:
    if ttl := cache_ttl(holder, place):
        survey.cache_ttls.append(ttl)
