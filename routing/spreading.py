"""Gets local-only marks to every process before a client can take its text to another one.

They travel through the store at once, and through the database a moment later. While the store is down, the
process that makes a mark waits for the database, and the others make sure that their copy of it is fresh.
"""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from time import monotonic

from django.db import Error

from core.background import DatabaseThread
from core.store import Store
from protocols.errors import ApiError, ErrorKind
from routing.privacy import Marks, store_marks

# Long enough for one process to store its journal, and for another to read the database after that.
_SPREAD_SECONDS = 0.75
_WRITING_SECONDS, _READING_SECONDS = 3, 1.5


class Spreader:
    def __init__(self, marks: Marks, store: Store, database: DatabaseThread) -> None:
        self._marks, self._store, self._database = marks, store, database
        self._heard_at = self._read_at = 0.0

    async def hear(self) -> None:
        await self._marks.catch_up(self._store)
        if not self._store.is_down:
            self._heard_at = monotonic()

    async def read(self) -> None:
        began = monotonic()
        self._marks.learn(await self._database.run(self._marks.fetch))
        self._read_at = began

    async def catch_up(self, *, has_local_only_route: bool) -> None:
        """Call it before asking the marks about a request."""
        await self.hear()
        in_doubt = self._store.is_down and (has_local_only_route or bool(self._marks))
        self._marks.may_be_incomplete = in_doubt and not await self._read_lately()

    async def _read_lately(self) -> bool:
        # What was last published may have been lost with the store, and is on its way to the database.
        needed = max(monotonic() - _SPREAD_SECONDS, self._heard_at + _SPREAD_SECONDS)
        with suppress(TimeoutError):
            async with asyncio.timeout(_READING_SECONDS):
                while self._read_at < needed:
                    await asyncio.sleep(0.05)
        return self._read_at >= needed

    async def share(self, origins: Iterable[str]) -> None:
        """A mark stays unshared until it has arrived, so that a retry or a concurrent request waits too."""
        unshared = self._marks.unshared
        rows = [row for origin in origins for row in unshared.get(origin, ())]
        if not rows:
            return
        await self._marks.publish(rows, self._store)
        if self._store.is_down:
            try:
                await asyncio.wait_for(self._database.run(lambda: store_marks(rows)), _WRITING_SECONDS)
            except (Error, TimeoutError):
                message = "New local-only text cannot be served while both Redis and the database are down."
                raise ApiError(ErrorKind.UNAVAILABLE, message, retry_after=5) from None
            await asyncio.sleep(_SPREAD_SECONDS)
        for origin in {row[3] for row in rows}:
            if later := [row for row in unshared.pop(origin, ()) if row not in rows]:
                unshared[origin] = later
