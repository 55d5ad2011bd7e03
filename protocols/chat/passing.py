"""A Chat request for a Chat provider: changed only where the model would refuse it."""

from protocols.chat.survey import LONGEST_ID
from protocols.seals import is_sealed
from protocols.survey import Survey
from protocols.target import Fitting
from protocols.tools import short_id
from protocols.wire import Json


def pass_through(request: Json, survey: Survey, fitting: Fitting) -> Json:
    target = fitting.target
    document: Json = request | {"model": target.model}
    if (limit := fitting.output_limit()) is not None:
        document.pop("max_tokens", None)
        document.pop("max_completion_tokens", None)
        document[target.max_tokens_field or survey.max_output_field] = limit
    if target.reasoning == "None":
        fitting.remove(document, "reasoning_effort")
    if fitting.stream and "stream_options" not in target.unsupported_parameters:
        document["stream_options"] = (request.get("stream_options") or {}) | {"include_usage": True}
    if survey.needs_repair:
        document["messages"] = [_repaired(message, fitting) for message in document["messages"]]
    if survey.has_late_system and target.mid_conversation_system is False:
        document["messages"] = late_system_as_user(document["messages"])
    return document


def _repaired(message: Json, fitting: Fitting) -> Json:
    if message["role"] == "tool":
        return message | {"tool_call_id": short_id(message["tool_call_id"], LONGEST_ID)}
    if message["role"] != "assistant":
        return message
    message = dict(message)
    if any(is_sealed(detail.get("signature")) for detail in message.get("reasoning_details") or ()):
        del message["reasoning_details"]
        message.pop("reasoning_content", None)
        fitting.drop("reasoning_history")
    if calls := message.pop("tool_calls", None):
        message["tool_calls"] = [
            _with_arguments(call) | {"id": short_id(call["id"], LONGEST_ID)} for call in calls
        ]
    return message


def _with_arguments(call: Json) -> Json:
    if call.get("type") == "custom" or call["function"].get("arguments"):
        return call
    return call | {"function": call["function"] | {"arguments": "{}"}}


def late_system_as_user(messages: list[Json]) -> list[Json]:
    fitted = []
    opening = True
    for message in messages:
        is_system = message.get("role") in ("system", "developer") and "content" in message
        opening &= is_system
        fitted.append(message | {"role": "user"} if is_system and not opening else message)
    return fitted
