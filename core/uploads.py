"""The limits on what people and scripts send to the portal and the admin API."""

from typing import Any

import orjson

from core.errors import Invalid, Refused, TooLarge
from core.json_size import TOO_MANY_VALUES, has_too_many_values

MOST_UPLOAD_BYTES = 200 * 2**20
MOST_JSON_LEVELS = 200
TOO_LARGE = f"An upload may be at most {MOST_UPLOAD_BYTES // 2**20} MiB."
TOO_DEEP = f"JSON may be nested at most {MOST_JSON_LEVELS} levels deep."
HAS_NUL = "Text may not contain the character U+0000."


def parse_json(data: bytes) -> Any:
    """Refuses what is malformed or too deep, and U+0000, which PostgreSQL cannot store."""
    if has_too_many_values(data):
        raise TooLarge(TOO_MANY_VALUES)
    try:
        value = orjson.loads(data.removeprefix(b"\xef\xbb\xbf"))
    except orjson.JSONDecodeError as error:
        if "depth" in error.msg or "recursion" in error.msg:
            raise Refused(TOO_DEEP) from None
        raise Refused(
            f"This is not valid JSON: {error.msg} (line {error.lineno}, column {error.colno})."
        ) from None
    _check_depth(value)
    if b"\\u0000" in data and (place := _place_of_nul(value)) is not None:
        raise Invalid({place.removeprefix("."): HAS_NUL})
    return value


def _check_depth(value: Any) -> None:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MOST_JSON_LEVELS):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
    if level:
        raise Refused(TOO_DEEP)


def _place_of_nul(value: Any) -> str | None:
    if isinstance(value, str):
        return "" if "\0" in value else None
    if isinstance(value, dict):
        for key, child in value.items():
            if "\0" in key:
                return ""
            if (place := _place_of_nul(child)) is not None:
                return f".{key}{place}"
    if isinstance(value, list):
        for index, child in enumerate(value):
            if (place := _place_of_nul(child)) is not None:
                return f"[{index}]{place}"
    return None
