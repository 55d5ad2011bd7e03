"""Tools in the neutral form, and the names, ids and arguments that every provider accepts."""

import hashlib
import re
from dataclasses import dataclass

import orjson

from protocols.errors import ApiError
from protocols.shapes import read_object, with_exact_integers
from protocols.wire import Json

_UNSAFE = re.compile(r"[^a-zA-Z0-9_-]")
_LONGEST_NAME = 64


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str | None
    schema: Json
    strict: bool | None = None
    namespace: str | None = None
    # The client wants plain text. Providers are offered a function whose one argument holds it.
    free_text: bool = False
    cache: str | None = None


def object_schema(schema: Json | None) -> Json:
    return {"type": "object", "properties": {}} | (schema or {})


def free_text_tool(
    name: str, description: str | None, grammar: str | None, namespace: str | None = None
) -> Tool:
    about = "The tool's whole input, as plain text."
    if grammar:
        about += f" It must follow this grammar:\n{grammar}"
    schema = {
        "type": "object",
        "properties": {"input": {"type": "string", "description": about}},
        "required": ["input"],
        "additionalProperties": False,
    }
    return Tool(name, description, schema, namespace=namespace, free_text=True)


def wrap_free_text(text: str) -> str:
    return orjson.dumps({"input": text}).decode()


def unwrap_free_text(arguments: str) -> str:
    text = (parse_arguments(arguments) or {}).get("input")
    return text if isinstance(text, str) else arguments


def parse_arguments(arguments: str) -> Json | None:
    """None when they are not a JSON object. No arguments at all are an empty one."""
    try:
        return read_object(arguments.encode()) if arguments.strip() else {}
    except ApiError:
        return None


def arguments_object(arguments: str) -> Json:
    """For a protocol that has no way to write malformed arguments."""
    parsed = parse_arguments(arguments)
    return (
        {"malformed_arguments": arguments}
        if parsed is None
        else with_exact_integers(parsed, arguments.encode())
    )


def is_safe(name: str) -> bool:
    return bool(name) and not _UNSAFE.search(name)


def provider_name(name: str, namespace: str | None = None) -> str:
    full = f"{namespace}__{name}" if namespace else name
    return full if len(full) <= _LONGEST_NAME and is_safe(full) else _respell(full, _LONGEST_NAME)


def short_id(call_id: str, longest: int) -> str:
    return call_id if 0 < len(call_id) <= longest else _respell(call_id, longest)


class UniqueIds:
    """Gives calls the ids that Anthropic demands: plain characters, and never one twice in a request.

    An id depends only on the calls before it, so a turn keeps its ids as the conversation grows.
    """

    def __init__(self) -> None:
        self._uses: dict[str, int] = {}

    def for_call(self, call_id: str) -> str:
        self._uses[call_id] = self._uses.get(call_id, 0) + 1
        return self.for_result(call_id)

    def for_result(self, call_id: str) -> str:
        use = self._uses.get(call_id, 1)
        return call_id if use == 1 and is_safe(call_id) else _respell(f"{call_id}\n{use}", _LONGEST_NAME)


def _respell(name: str, longest: int) -> str:
    digest = hashlib.sha256(name.encode()).hexdigest()[:10]
    return f"{_UNSAFE.sub('_', name[: longest - len(digest) - 1])}_{digest}"
