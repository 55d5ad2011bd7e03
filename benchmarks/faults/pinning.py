"""Hooks for schemathesis: no generated value becomes an address, and most calls meet something that exists."""

import os
import re
import zlib
from typing import Any

import schemathesis

_ADDRESS = re.compile(r"url|address|host|endpoint", re.IGNORECASE)
_EXISTING = {
    "/api/agents/": {"name": "fuzzed", "key": "rude", "kind": "reviews"},
    "/api/config/connectors/": {"name": "onsite"},
    "/api/config/models/": {"name": "t2"},
    "/api/config/routes/": {"name": "design"},
    "/api/routes/": {"name": "smalltalk"},
}


def _pinned(value: Any) -> Any:
    if isinstance(value, list):
        return [_pinned(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        name: os.environ["PINNED_ADDRESS"] if _ADDRESS.search(str(name)) else _pinned(item)
        for name, item in value.items()
    }


@schemathesis.hook
def before_call(context: Any, case: Any, kwargs: Any) -> None:
    case.body = _pinned(case.body)
    path, given = case.operation.path, case.path_parameters or {}
    # The run's own member and token, and the agent, have to outlast it.
    if path.startswith(("/api/members/", "/api/tokens/")) and str(given.get("id")).lstrip("0") == "1":
        given["id"] = 2
    deletes_agent = path == "/api/agents/{name}" and case.method.upper() == "DELETE"
    if not deletes_agent and zlib.crc32(repr((given, case.query, case.body)).encode()) % 4:
        for prefix, names in _EXISTING.items():
            if path.startswith(prefix):
                given.update({name: names[name] for name in given.keys() & names.keys()})
