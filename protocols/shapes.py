"""Reading a client's JSON so that a wrong shape becomes an error that names its place."""

import json
import re
from typing import Any

import orjson

from core.json_size import TOO_MANY_VALUES, has_too_many_values
from protocols.errors import ApiError, ErrorKind, invalid
from protocols.wire import Json

MOST_LEVELS = 200
_ORJSON_WRITES_LEVELS = 255

NUMBER = (int, float)
_NAMES: dict[Any, str] = {
    str: "a string",
    int: "a whole number",
    bool: "true or false",
    list: "an array",
    dict: "an object",
    NUMBER: "a number",
}
_LONG_NUMBER = re.compile(rb"[0-9]{19}")


def read_object(body: bytes) -> Json:
    return read_measured_object(body)[0]


def with_exact_integers(document: Json, source: bytes) -> Json:
    """`document`, which orjson read from `source`, with the integers beyond 64 bits that it made floats of."""
    if not _LONG_NUMBER.search(source):
        return document
    return json.loads(
        source, parse_int=lambda digits: int(digits) if len(digits) < 19 else orjson.Fragment(digits)
    )


def read_measured_object(body: bytes) -> tuple[Json, int]:
    """Also gives its size in plain UTF-8: some clients spell each letter outside ASCII in six bytes."""
    if has_too_many_values(body):
        raise ApiError(ErrorKind.TOO_LARGE, TOO_MANY_VALUES)
    try:
        document = orjson.loads(body)
    except orjson.JSONDecodeError as error:
        if "depth" in error.msg or "recursion" in error.msg:
            raise _too_deep() from None
        problem = f"The request body is not valid JSON: {error.msg} at character {error.pos}."
        raise ApiError(ErrorKind.INVALID, problem) from None
    if type(document) is not dict:
        raise ApiError(ErrorKind.INVALID, "The request body must be a JSON object.")
    if len(body) <= 4096 and body.count(b"[") + body.count(b"{") <= MOST_LEVELS and b"\\u" not in body:
        return document, len(body)
    size = _size_if_shallow(document)
    if size is None and _is_too_deep(document):
        raise _too_deep()
    return document, size or len(body)


def _size_if_shallow(document: Json) -> int | None:
    """Borrows the serialiser's own depth limit, which is many times faster than a walk in Python."""
    padding = _ORJSON_WRITES_LEVELS - MOST_LEVELS + 1
    padded: Any = document
    for _ in range(padding):
        padded = [padded]
    try:
        return len(orjson.dumps(padded)) - 2 * padding
    except orjson.JSONEncodeError:
        return None


def _is_too_deep(document: Json) -> bool:
    level: list[Any] = [document]
    for _ in range(MOST_LEVELS):
        members = (member for each in level for member in (each.values() if type(each) is dict else each))
        level = [member for member in members if isinstance(member, dict | list)]
    return bool(level)


def _too_deep() -> ApiError:
    return ApiError(
        ErrorKind.INVALID, f"The request nests JSON deeper than the limit of {MOST_LEVELS} levels."
    )


def need(parent: Json, key: str, kind: Any, place: str = "") -> Any:
    value = parent.get(key)
    if type(value) is kind or (kind is NUMBER and type(value) in NUMBER):
        return value
    raise invalid(f"{place}.{key}" if place else key, f"must be {_NAMES[kind]}")


def maybe(parent: Json, key: str, kind: Any, place: str = "") -> Any:
    return None if parent.get(key) is None else need(parent, key, kind, place)


def objects(parent: Json, key: str, place: str = "") -> list[tuple[Json, str]]:
    """The members of an optional array of objects, each with its place."""
    members = maybe(parent, key, list, place)
    if not members:
        return []
    place = f"{place}.{key}" if place else key
    placed = [(member, f"{place}[{index}]") for index, member in enumerate(members)]
    for member, member_place in placed:
        if type(member) is not dict:
            raise invalid(member_place, "must be an object")
    return placed


def blocks(parent: Json, key: str, place: str = "") -> list[tuple[Json, str]]:
    """Like `objects`, for content that the caller has found not to be a plain string."""
    if not isinstance(parent.get(key), list | None):
        raise invalid(f"{place}.{key}" if place else key, "must be a string or an array")
    return objects(parent, key, place)


def strings(parent: Json, key: str) -> list[str]:
    value = parent.get(key)
    values = [value] if type(value) is str else maybe(parent, key, list) or []
    if any(type(each) is not str for each in values):
        raise invalid(key, "must hold strings only")
    return values


def count(parent: Json, key: str, least: int = 1) -> int | None:
    value = parent.get(key)
    if value is None:
        return None
    if type(value) not in NUMBER or value % 1 or not least <= value < 2**31:
        raise invalid(key, f"must be a whole number from {least} to {2**31 - 1}")
    return int(value)


def present(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
