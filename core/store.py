"""Short-lived state that the gateway's processes share. Every rule sits above this thin store."""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from time import time
from typing import Any, Protocol

import orjson
from django.conf import settings
from django.utils.module_loading import import_string


@dataclass(frozen=True, eq=False)
class Table:
    """A family of keys. In memory it keeps the `capacity` most recently written."""

    name: str
    capacity: int


class Store(Protocol):
    """Values are JSON data."""

    async def get(self, table: Table, key: str) -> Any: ...

    async def get_many(self, table: Table, keys: Sequence[str]) -> list[Any]: ...

    async def set(self, table: Table, key: str, value: Any, seconds: float) -> None: ...

    async def add(self, table: Table, key: str, amount: int, seconds: float) -> int:
        """Adds atomically to a counter, which lasts `seconds` more and stops at 0, and returns the sum."""

    @property
    def is_down(self) -> bool:
        """Whether what is stored may fail, for now, to reach the other processes."""

    async def close(self) -> None: ...


class MemoryStore:
    """For one event loop. No method suspends, which makes each one atomic."""

    is_down = False

    def __init__(self) -> None:
        self._tables: dict[Table, OrderedDict[str, tuple[float, Any]]] = {}

    def _read(self, table: Table, key: str) -> Any:
        entries = self._tables.get(table)
        entry = entries.get(key) if entries else None
        if not entry or entry[0] <= time():
            return None
        return entry[1] if type(entry[1]) is int else orjson.loads(entry[1])

    def _write(self, table: Table, key: str, value: Any, seconds: float) -> None:
        entries = self._tables.get(table)
        if entries is None:
            entries = self._tables[table] = OrderedDict()
        # One string takes half the memory of the objects in it. orjson's own bytes keep their spare room.
        entries[key] = (time() + seconds, value if type(value) is int else orjson.dumps(value).decode())
        entries.move_to_end(key)
        if len(entries) > table.capacity:
            entries.popitem(last=False)

    async def get(self, table: Table, key: str) -> Any:
        return self._read(table, key)

    async def get_many(self, table: Table, keys: Sequence[str]) -> list[Any]:
        return [self._read(table, key) for key in keys]

    async def set(self, table: Table, key: str, value: Any, seconds: float) -> None:
        self._write(table, key, value, seconds)

    async def add(self, table: Table, key: str, amount: int, seconds: float) -> int:
        total = max(0, (self._read(table, key) or 0) + amount)
        self._write(table, key, total, seconds)
        return total

    async def close(self) -> None:
        self._tables.clear()


def open_store() -> Store:
    return import_string(settings.STORE["BACKEND"])(*settings.STORE["ARGUMENTS"])


def redis_fault() -> str:
    """Why Redis cannot be used just now, or nothing if it can."""
    from redis import Redis, RedisError
    from redis.backoff import NoBackoff
    from redis.retry import Retry

    try:
        patience = {"socket_timeout": 2, "socket_connect_timeout": 2, "retry": Retry(NoBackoff(), 0)}
        with Redis.from_url(settings.REDIS_URL, **patience) as redis:
            redis.ping()
    except RedisError as error:
        return str(error).rstrip(".")
    return ""
