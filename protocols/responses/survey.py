"""Checks the shape of a Responses request and gathers what routing needs."""

from protocols.errors import invalid
from protocols.seals import is_sealed
from protocols.shapes import blocks, count, maybe, need, objects
from protocols.survey import Slot, Survey, role_of, text_slot
from protocols.wire import Json

_ROLES = ("user", "assistant", "system", "developer")
TEXT_KEYS = {"input_text": "text", "output_text": "text", "text": "text", "refusal": "refusal"}
CALL_KEYS = {"function_call": "arguments", "custom_tool_call": "input"}
RESULTS = ("function_call_output", "custom_tool_call_output")


def kind_of(item: Json) -> str:
    return item.get("type") or ("item_reference" if item.keys() == {"id"} else "message")


def survey_request(document: Json) -> Survey:
    survey = Survey(count(document, "max_output_tokens"), "max_output_tokens")
    survey.has_tools = bool(objects(document, "tools"))
    for name, kind in (("reasoning", dict), ("stream_options", dict), ("include", list)):
        maybe(document, name, kind)
    stored = maybe(document, "previous_response_id", str) or document.get("conversation") or ""
    survey.stored_history = str(stored.get("id") if type(stored) is dict else stored)
    if instructions := maybe(document, "instructions", str):
        survey.system_texts.append(instructions)
    if type(document.get("input")) is str:
        survey.add_message("user", [(document, "input")])
        return survey
    items = blocks(document, "input")
    if not items and not any(
        document.get(name) for name in ("previous_response_id", "conversation", "prompt")
    ):
        raise invalid("input", "must be a string or hold at least one item")
    for item, place in items:
        maybe(item, "type", str, place)
        _item(item, kind_of(item), place, survey)
    return survey


def _item(item: Json, kind: str, place: str, survey: Survey) -> None:
    if kind == "message":
        role = role_of(item, _ROLES, place)
        if item.get("content") is None:
            raise invalid(f"{place}.content", "must be a string or an array")
        survey.add_message(role, _content(item, "content", place, survey))
    elif kind in CALL_KEYS:
        need(item, "call_id", str, place)
        need(item, "name", str, place)
        maybe(item, "namespace", str, place)
        survey.add_answer()
        survey.other_texts.append(maybe(item, CALL_KEYS[kind], str, place) or "")
    elif kind in RESULTS:
        survey.add_result(need(item, "call_id", str, place), _content(item, "output", place, survey))
    elif kind == "reasoning":
        survey.add_answer()
        for part, at in (*objects(item, "summary", place), *objects(item, "content", place)):
            survey.other_texts.append(need(part, "text", str, at))
        encrypted = maybe(item, "encrypted_content", str, place)
        survey.encoded_bytes += len(encrypted or "")
        survey.needs_repair |= is_sealed(encrypted)
    elif kind == "additional_tools":
        survey.has_tools = True
    elif kind.endswith("_call"):
        survey.add_answer()
        survey.other_texts.append(item)
    elif kind.endswith("_output") and type(item.get("call_id")) is str:
        survey.add_result(item["call_id"], [])
        survey.other_texts.append(item)


def _content(holder: Json, key: str, place: str, survey: Survey) -> list[Slot]:
    if type(holder.get(key)) is str:
        return [(holder, key)]
    slots = []
    for part, at in blocks(holder, key, place):
        kind = need(part, "type", str, at)
        if kind in TEXT_KEYS:
            slots.append(text_slot(part, TEXT_KEYS[kind], at))
        elif kind == "input_image":
            maybe(part, "detail", str, at)
            survey.add_image(maybe(part, "image_url", str, at))
        elif kind == "input_file":
            maybe(part, "filename", str, at)
            maybe(part, "file_url", str, at)
            survey.add_document(maybe(part, "file_data", str, at))
    return slots
