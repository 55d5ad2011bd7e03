"""Queues the model calls in a trace export, to be captured like the gateway's own."""

import re

import orjson

from core.errors import Invalid
from graders import transcripts
from graders.capture import batches
from graders.capture.batches import AGENT_SPAN, SPAN, Recorded
from graders.capture.labels import checked_metadata, checked_name
from protocols import genai, otlp
from protocols.errors import ApiError, invalid
from routing.steering import Captured
from routing.turns import Client

_NAME, _METADATA, _LOCAL_ONLY = "gen_ai.conversation.id", "turnout.metadata.", "turnout.local_only"
_KEPT = {"service.name": "service", "service.version": "serviceVersion"}
_IDS = re.compile(r"[0-9a-f]{32} [0-9a-f]{16}")


def receive(client: Client, captured: Captured, body: bytes, *, is_json: bool) -> bytes:
    """Returns the export's response. Spans of anything but a model's answer are passed over."""
    records, rejections = [], []
    for span in otlp.read_spans(body, is_json=is_json):
        if _holds_an_answer(span):
            try:
                records.append(_record(client, captured, span))
            except (ApiError, Invalid, orjson.JSONEncodeError) as error:
                cause = error.message if isinstance(error, ApiError) else str(error)
                rejections.append(f"Span {span.span_id[:16]}: {cause}")
    if records:
        batches.store(records)
    return otlp.write_response(rejections, is_json=is_json)


def _holds_an_answer(span: otlp.Span) -> bool:
    operation = span.attributes.get("gen_ai.operation.name")
    has_messages = operation in (None, genai.AGENT_CALL) and genai.OUTPUT in span.attributes
    return not span.failed and (operation in genai.MODEL_CALLS or has_messages)


def _record(client: Client, captured: Captured, span: otlp.Span) -> Recorded:
    attributes = span.attributes
    if not _IDS.fullmatch(f"{span.trace_id} {span.span_id}"):
        raise invalid("traceId and spanId", "must be 16 and 8 bytes, which JSON gives in hexadecimal")
    asked, answer = genai.read_call(attributes)
    metadata = {
        _KEPT.get(name) or name.removeprefix(_METADATA): value
        for name, value in attributes.items()
        if name in _KEPT or name.startswith(_METADATA)
    }
    model = attributes.get("gen_ai.response.model") or attributes.get("gen_ai.request.model") or ""
    return Recorded(
        id=span.trace_id + span.span_id,
        ended=span.ended,
        agent=captured.agent,
        idle_seconds=captured.idle_seconds,
        client=client.name,
        name=checked_name(str(attributes.get(_NAME) or ""), _NAME),
        session="",
        assignment="",
        response_id="",
        metadata=checked_metadata(orjson.dumps(metadata), f"{_METADATA}*"),
        local_only=client.local_only or str(attributes.get(_LOCAL_ONLY, False)).lower() not in ("false", "0"),
        config_version=None,
        route="",
        model=str(model).replace("\0", "")[:100],
        cost=None,
        form=AGENT_SPAN if attributes.get("gen_ai.operation.name") == genai.AGENT_CALL else SPAN,
        streamed=False,
        request=transcripts.encode(asked),
        answer=transcripts.encode([answer]),
    )
