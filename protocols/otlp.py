"""OpenTelemetry's trace export requests, in protobuf or JSON."""

import base64
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import orjson
from google.protobuf import json_format
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as service

from core.json_size import MOST_VALUES
from protocols.errors import ApiError, ErrorKind
from protocols.shapes import read_object
from protocols.wire import Json

# Protobuf's wire types.
_VARINT, _SIZED, _WIDTHS = 0, 2, {1: 8, 5: 4}


@dataclass(frozen=True)
class Span:
    """Ids are in hexadecimal. `attributes` has those of its resource and its events too."""

    trace_id: str
    span_id: str
    ended: float
    failed: bool
    attributes: Json


def read_spans(body: bytes, *, is_json: bool) -> Iterator[Span]:
    request = service.ExportTraceServiceRequest()
    try:
        if is_json:
            json_format.ParseDict(read_object(body), request, ignore_unknown_fields=True)
        elif _has_too_many_fields(body):
            raise ApiError(ErrorKind.TOO_LARGE, f"An export may hold at most {MOST_VALUES:,} values.")
        else:
            request.ParseFromString(body)
    except (DecodeError, json_format.ParseError) as error:
        raise ApiError(
            ErrorKind.INVALID, f"The body is not an OTLP trace export: {str(error)[:300]}"
        ) from None

    def hexadecimal(id: bytes) -> str:
        # OTLP's JSON writes ids in hexadecimal, which protobuf has just read as base64.
        return base64.b64encode(id).decode().lower() if is_json else id.hex()

    for group in request.resource_spans:
        shared = _mapping(group.resource.attributes)
        for span in (span for scoped in group.scope_spans for span in scoped.spans):
            events = _mapping(pair for event in span.events for pair in event.attributes)
            yield Span(
                hexadecimal(span.trace_id),
                hexadecimal(span.span_id),
                span.end_time_unix_nano / 1e9,
                span.status.code == span.status.STATUS_CODE_ERROR,
                shared | events | _mapping(span.attributes),
            )


def _has_too_many_fields(body: bytes) -> bool:
    """Counts without parsing, since an empty span takes 2 bytes here and 150 once parsed."""
    if len(body) <= 2 * MOST_VALUES:
        return False
    at, inside = 0, [(len(body), service.ExportTraceServiceRequest.DESCRIPTOR)]
    for _ in range(MOST_VALUES + 1):
        if at >= len(body):
            return False
        while at >= inside[-1][0]:
            inside.pop()
        tag, at = _varint(body, at)
        number, at = _varint(body, at) if tag & 7 in (_VARINT, _SIZED) else (0, at + _WIDTHS.get(tag & 7, 0))
        if tag & 7 == _SIZED:
            field = inside[-1][1].fields_by_number.get(tag >> 3 & 0xFFFF)
            if field and field.message_type:
                inside.append((at + number, field.message_type))
            else:
                at += number
    return True


def _varint(body: bytes, at: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(body[at : at + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, at + index + 1
    return value, at + 10


def _mapping(pairs: Iterable[Any]) -> Json:
    return {pair.key: _value(pair.value) for pair in pairs}


def _value(value: Any) -> Any:
    match value.WhichOneof("value"):
        case None:
            return None
        case "array_value":
            return [_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return _mapping(value.kvlist_value.values)
        case "bytes_value":
            return base64.b64encode(value.bytes_value).decode()
        case field:
            return getattr(value, field)


def write_response(rejections: list[str], *, is_json: bool) -> bytes:
    response = service.ExportTraceServiceResponse()
    if rejections:
        response.partial_success.rejected_spans = len(rejections)
        response.partial_success.error_message = rejections[0]
    return orjson.dumps(json_format.MessageToDict(response)) if is_json else response.SerializeToString()
