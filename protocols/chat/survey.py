"""Checks the shape of a Chat request and gathers what routing needs."""

from protocols.errors import invalid
from protocols.seals import is_sealed
from protocols.shapes import blocks, count, maybe, need, objects
from protocols.survey import Slot, Survey, cache_ttl, role_of, text_slot
from protocols.wire import Json

_ROLES = ("user", "assistant", "system", "developer", "tool", "function")
_MOST_CHOICES = 128
# OpenAI's limit for a tool call's id. vLLM makes longer ones.
LONGEST_ID = 40


def survey_request(document: Json) -> Survey:
    survey = Survey()
    if document.get("max_completion_tokens") is not None:
        survey.max_output_field = "max_completion_tokens"
    survey.max_output_tokens = count(document, survey.max_output_field)
    survey.choices = count(document, "n") or 1
    if survey.choices > _MOST_CHOICES:
        raise invalid("n", f"must be at most {_MOST_CHOICES}")
    survey.has_tools = bool(objects(document, "tools") or document.get("functions"))
    maybe(document, "stream_options", dict)
    messages = objects(document, "messages")
    if not messages:
        raise invalid("messages", "must hold at least one message")
    for message, place in messages:
        role = role_of(message, _ROLES, place)
        slots = _content(message, place, survey)
        if role == "tool":
            survey.add_result(need(message, "tool_call_id", str, place), slots)
        elif role == "function":
            survey.add_result(need(message, "name", str, place), slots)
        else:
            survey.add_message(role, slots)
            if role == "assistant":
                _answer(message, place, survey)
            elif message.get("content") is None:
                raise invalid(f"{place}.content", "must be a string or an array")
    return survey


def _content(message: Json, place: str, survey: Survey) -> list[Slot]:
    if type(message.get("content")) is str:
        return [(message, "content")]
    slots = []
    for part, at in blocks(message, "content", place):
        kind = need(part, "type", str, at)
        cache_ttl(part, at)
        if kind in ("text", "refusal"):
            slots.append(text_slot(part, kind, at))
        elif kind == "image_url":
            survey.add_image(image_of(part, at)["url"])
        elif kind == "file":
            file = need(part, "file", dict, at)
            maybe(file, "filename", str, f"{at}.file")
            survey.add_document(maybe(file, "file_data", str, f"{at}.file"))
        elif kind == "input_audio":
            survey.add_document(maybe(need(part, kind, dict, at), "data", str, f"{at}.{kind}"))
    return slots


def image_of(part: Json, place: str) -> Json:
    if type(part.get("image_url")) is str:
        return {"url": part["image_url"]}
    image = need(part, "image_url", dict, place)
    need(image, "url", str, f"{place}.image_url")
    maybe(image, "detail", str, f"{place}.image_url")
    return image


def _answer(message: Json, place: str, survey: Survey) -> None:
    if message.get("tool_calls") == []:
        survey.needs_repair = True
    for call, at in objects(message, "tool_calls", place):
        if len(need(call, "id", str, at)) > LONGEST_ID:
            survey.needs_repair = True
        kind, key = ("custom", "input") if call.get("type") == "custom" else ("function", "arguments")
        called = need(call, kind, dict, at)
        need(called, "name", str, f"{at}.{kind}")
        arguments = called.get(key)
        if kind == "custom" or type(arguments) is not dict:
            maybe(called, key, str, f"{at}.{kind}")
        if arguments:
            survey.other_texts.append(arguments)
        elif kind == "function":
            survey.needs_repair = True
    for name in ("reasoning_content", "refusal"):
        if text := maybe(message, name, str, place):
            survey.other_texts.append(text)
    for detail, at in objects(message, "reasoning_details", place):
        maybe(detail, "text", str, at)
        survey.needs_repair |= is_sealed(detail.get("signature"))
