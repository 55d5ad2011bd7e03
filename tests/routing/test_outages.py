"""Local-only marks and budgets while Redis or the database is down. `benchmarks/faults` does it to real processes."""

import asyncio
import threading
from datetime import UTC, datetime
from time import time

import pytest

from core.background import DatabaseThread
from core.redis_store import RedisStore
from core.store import MemoryStore
from protocols.errors import ApiError
from routing import budgets, spreading
from routing.configuration.document import Budget
from routing.privacy import Marks
from routing.spreading import Spreader
from tests.services import free_port


@pytest.fixture
def without_redis(transactional_db, monkeypatch):
    """Runs `scenario(marks, spreader, database)` in a process whose Redis refuses connections."""
    monkeypatch.setattr(spreading, "_SPREAD_SECONDS", 0.05)

    async def run(scenario):
        marks, store, database = (
            Marks(),
            RedisStore(f"redis://127.0.0.1:{free_port()}"),
            DatabaseThread("test"),
        )
        try:
            await scenario(marks, Spreader(marks, store, database), database)
        finally:
            await store.close()
            await database.close()

    return lambda scenario: asyncio.run(run(scenario))


def test_without_redis_each_request_waits_until_its_own_marks_are_in_the_database(without_redis):
    async def scenario(marks, spreader, database):
        marks.mark("session one", "first")
        marks.mark("session two", "second")
        await spreader.share(["second"])
        await spreader.share(["first"])
        assert {row[3] for row in await database.run(Marks().fetch)} == {"first", "second"}
        assert not marks.unshared

    without_redis(scenario)


def test_without_both_new_marks_are_refused_again_and_again_and_the_rest_is_in_doubt(
    without_redis, monkeypatch
):
    monkeypatch.setattr(spreading, "_WRITING_SECONDS", 0.05)
    monkeypatch.setattr(spreading, "_READING_SECONDS", 0.05)

    async def scenario(marks, spreader, database):
        back = threading.Event()
        hanging = asyncio.create_task(database.run(lambda: back.wait(20)))
        await spreader.catch_up(has_local_only_route=False)
        assert not marks.may_be_incomplete, "nothing was ever local-only here"
        for _ in range(2):
            marks.mark("session one", "first")
            with pytest.raises(ApiError, match="both Redis and the database"):
                await spreader.share(["first"])
        await spreader.catch_up(has_local_only_route=False)
        assert marks.may_be_incomplete
        back.set()
        await hanging
        monkeypatch.setattr(spreading, "_READING_SECONDS", 20)
        await asyncio.gather(spreader.catch_up(has_local_only_route=False), spreader.read())
        assert not marks.may_be_incomplete

    without_redis(scenario)


def test_spend_that_cannot_be_stored_outlasts_the_holds():
    async def scenario():
        store, later = MemoryStore(), time() + 3600
        ledger = budgets.Ledger(store)
        ledger.update([budgets.Standing(Budget(Scope="Key", Name="app", Tokens=10), 0, datetime.now(UTC))])
        [accounts], hold = ledger._accounts.values(), []
        await ledger._place(hold, accounts, 0, 10, time())
        await ledger.settle(hold, 0, 10)
        await ledger.carry_over(later)
        assert await ledger._place([], accounts, 0, 1, later) is accounts[0]

    asyncio.run(scenario())
