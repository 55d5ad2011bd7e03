"""Content that only its own protocol can express, read as far as a transcript needs it."""

import orjson

from protocols.messages import Foreign
from protocols.wire import Json

_ARGUMENTS = ("input", "arguments", "action", "queries", "code", "server_tool_call")


def read_foreign(kind: str, item: Json, *, essential: bool = True) -> Foreign:
    if not kind.endswith(("_tool_use", "_call")):
        return Foreign(kind, essential)
    given = next((item[key] for key in _ARGUMENTS if item.get(key)), "")
    arguments = given if isinstance(given, str) else orjson.dumps(given).decode()
    return Foreign(kind, essential, str(item.get("name") or kind.removesuffix("_call")), arguments)
