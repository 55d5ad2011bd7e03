"""Both stores keep the same promises."""

import asyncio

import pytest

from core.redis_store import RedisStore
from core.store import MemoryStore, Table
from tests.services import RedisServer

TABLE = Table("things", 100)


@pytest.fixture
def redis():
    with RedisServer() as server:
        yield server


def run(store, scenario):
    async def closing():
        try:
            await scenario()
        finally:
            await store.close()

    asyncio.run(closing())


@pytest.mark.parametrize("kind", ["memory", "redis"])
def test_values_expire_and_counters_add_atomically(request, kind):
    store = RedisStore(request.getfixturevalue("redis").url) if kind == "redis" else MemoryStore()

    async def scenario():
        await store.set(TABLE, "brief", 1, 0.01)
        await store.set(TABLE, "kept", [1, "two", None], 60)
        sums = await asyncio.gather(*(store.add(TABLE, "count", 2**40, 60) for _ in range(50)))
        await asyncio.sleep(0.05)
        assert sorted(sums) == [2**40 * n for n in range(1, 51)]
        assert await store.get_many(TABLE, ["brief", "kept", "count"]) == [None, [1, "two", None], 50 * 2**40]
        assert await store.add(TABLE, "other", -5, 60) == 0

    run(store, scenario)


def test_without_redis_a_process_goes_on_alone_and_then_shares_again(redis):
    store = RedisStore(redis.url)

    async def scenario():
        await store.set(TABLE, "before", "known", 60)
        redis.stop()
        assert (await store.get(TABLE, "before"), await store.add(TABLE, "count", 3, 60)) == ("known", 3)
        assert store.is_down
        redis.start()
        other = RedisStore(redis.url)
        async with asyncio.timeout(10):
            while await other.get(TABLE, "after") != "shared":
                await store.set(TABLE, "after", "shared", 60)
                await asyncio.sleep(0.05)
        assert store.is_down, "other processes may not have found Redis again yet"
        await other.close()

    run(store, scenario)
