"""OpenTelemetry's trace export requests, in protobuf or JSON."""

import base64
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import orjson
from google.protobuf import json_format
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as service

from protocols.errors import ApiError, ErrorKind
from protocols.shapes import read_object
from protocols.wire import Json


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
