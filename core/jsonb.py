"""PostgreSQL writes the JSON number 1e30 out in full, and no answer can hold an integer beyond 64 bits."""

import json
import re
from functools import cache
from typing import Any

_LONG_INTEGER = re.compile(r"\d{19}(?<![\w.]\d{19})", re.ASCII)


def with_floats_restored(text: str) -> str:
    return json.dumps(json.loads(text, parse_int=_number)) if _LONG_INTEGER.search(text) else text


def _number(digits: str) -> int | float:
    return whole if -(2**63) <= (whole := int(digits)) < 2**64 else float(digits)


def restore_floats_on(connection: Any, **signal: Any) -> None:
    if connection.vendor == "postgresql":
        connection.connection.adapters.register_loader("jsonb", _loader())


@cache
def _loader() -> type:
    # Only team mode imports psycopg.
    from psycopg.adapt import Loader

    class JsonbLoader(Loader):
        def load(self, data: Any) -> str:
            return with_floats_restored(str(data, "utf-8"))

    return JsonbLoader
