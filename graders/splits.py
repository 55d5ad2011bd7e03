"""Which conversations build a grader, and which are held out to measure it."""

import hashlib
from collections.abc import Mapping
from typing import Any

import orjson


def is_held_out(external_id: str, metadata: Mapping[str, Any], share: float, key: str = "") -> bool:
    """The same on every installation. A conversation that lacks `key` is placed by its id."""
    group = metadata.get(key) if key else None
    if group is None or group == "":
        group = external_id
    if isinstance(group, float) and group.is_integer():
        group = int(group)
    text = group.encode() if isinstance(group, str) else orjson.dumps(group, option=orjson.OPT_SORT_KEYS)
    return int.from_bytes(hashlib.sha256(b"split:" + text).digest()[:8]) < share * 2**64
