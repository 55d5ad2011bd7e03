"""The store in team mode."""

import asyncio
import logging
from collections.abc import Sequence
from math import ceil
from time import monotonic
from typing import Any

import hiredis
import orjson
from redis import RedisError
from redis.asyncio import ConnectionPool
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from core.store import MemoryStore, Table

logger = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 2
_PROBE_SECONDS = 0.5
# Once Redis is back, every other process has found that out within this time.
_REJOINING_SECONDS = _TIMEOUT_SECONDS + 2 * _PROBE_SECONDS
_ADD = """
local total = redis.call('INCRBY', KEYS[1], ARGV[1])
if total < 0 then total = 0 redis.call('SET', KEYS[1], 0) end
redis.call('PEXPIRE', KEYS[1], ARGV[2])
return total
"""
_DOWN: Any = object()


class RedisStore:
    """While Redis is down, each process goes on with its own memory.

    Commands that requests issue at about the same time share one round trip, which is most of their cost.
    """

    def __init__(self, url: str) -> None:
        # No retries: an addition whose reply was lost would be made twice.
        pool = ConnectionPool.from_url(url, retry=Retry(NoBackoff(), 0), socket_timeout=None)
        # A pool would reconnect in silence, and a restart of Redis would go unnoticed.
        self._connection = pool.make_connection()
        self._own = MemoryStore()
        self._waiting: list[tuple[tuple, asyncio.Future]] = []
        self._sender: asyncio.Task | None = None
        self._down = False
        self._rejoined_at = 0.0

    async def get(self, table: Table, key: str) -> Any:
        stored = await self._command("GET", _name(table, key))
        return await self._own.get(table, key) if stored is _DOWN else stored and orjson.loads(stored)

    async def get_many(self, table: Table, keys: Sequence[str]) -> list[Any]:
        stored = await self._command("MGET", *(_name(table, key) for key in keys)) if keys else []
        if stored is _DOWN:
            return await self._own.get_many(table, keys)
        return [value and orjson.loads(value) for value in stored]

    async def set(self, table: Table, key: str, value: Any, seconds: float) -> None:
        await self._own.set(table, key, value, seconds)
        await self._command("SET", _name(table, key), orjson.dumps(value), "PX", _milliseconds(seconds))

    async def add(self, table: Table, key: str, amount: int, seconds: float) -> int:
        own = await self._own.add(table, key, amount, seconds)
        total = await self._command("EVAL", _ADD, 1, _name(table, key), amount, _milliseconds(seconds))
        return own if total is _DOWN else total

    @property
    def is_down(self) -> bool:
        return self._down or monotonic() < self._rejoined_at

    async def close(self) -> None:
        if self._sender:
            self._sender.cancel()
        await self._connection.disconnect(nowait=True)

    async def _command(self, *command: Any) -> Any:
        if self._down:
            return _DOWN
        reply = asyncio.get_running_loop().create_future()
        self._waiting.append((command, reply))
        self._sender = self._sender or asyncio.create_task(self._send())
        return await reply

    async def _send(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, []
            results = await self._execute([command for command, _ in batch])
            if results is None:
                batch, self._waiting, self._down = batch + self._waiting, [], True
            for (_, reply), result in zip(batch, results or [_DOWN] * len(batch), strict=True):
                if not reply.done():
                    reply.set_result(result)
        if self._down:
            logger.warning("Redis does not answer; this process goes on with its own state")
            while await self._execute([("SET", "turnout:probe", 1, "PX", 1000)]) is None:
                await asyncio.sleep(_PROBE_SECONDS)
            logger.warning("Redis answers again")
            self._rejoined_at = monotonic() + _REJOINING_SECONDS
        self._down, self._sender = False, None

    async def _execute(self, commands: list[tuple]) -> list[Any] | None:
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                await self._connection.send_packed_command(b"".join(map(hiredis.pack_command, commands)))
                return [await self._connection.read_response() for _ in commands]
        except (RedisError, OSError):
            await self._connection.disconnect(nowait=True)
            return None


def _name(table: Table, key: str) -> str:
    return f"turnout:{table.name}:{key}"


def _milliseconds(seconds: float) -> int:
    return max(1, ceil(seconds * 1000))
