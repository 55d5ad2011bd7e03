"""The name and metadata that a client gives a conversation."""

from typing import Any

import orjson

from core.errors import Invalid, Refused
from core.uploads import parse_json

LONGEST_NAME = 200
MOST_METADATA_BYTES = 4096


def checked_name(name: str, place: str) -> str:
    if len(name) > LONGEST_NAME or not name.isprintable():
        raise Invalid({place: f"must be one line of at most {LONGEST_NAME} characters"})
    return name.strip()


def checked_metadata(encoded: bytes, place: str) -> dict[str, Any]:
    try:
        metadata = parse_json(encoded) if len(encoded) <= MOST_METADATA_BYTES else None
        orjson.dumps(metadata)
    except (Refused, orjson.JSONEncodeError):
        metadata = None
    if not isinstance(metadata, dict):
        raise Invalid({place: f"must be a JSON object of at most {MOST_METADATA_BYTES} bytes"})
    return metadata
