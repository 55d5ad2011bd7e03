"""Database work and recurring work beside an event loop."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from django.db import Error, connection, connections

logger = logging.getLogger(__name__)

T = TypeVar("T")


class DatabaseThread:
    """A thread with a database connection of its own, so that its work queues behind no one else's."""

    def __init__(self, name: str) -> None:
        self._executor = ThreadPoolExecutor(1, name)

    async def run(self, work: Callable[[], T]) -> T:
        def reconnecting() -> T:
            try:
                return work()
            except Error:
                connections.close_all()
                # After a restart of PostgreSQL, the pool would try its dead connections with ever longer pauses.
                if pool := getattr(connection, "pool", None):
                    pool.check()
                raise

        return await asyncio.get_running_loop().run_in_executor(self._executor, reconnecting)

    async def close(self) -> None:
        await self.run(connections.close_all)
        self._executor.shutdown()


async def repeat(step: Callable[[], Awaitable[None]], seconds: float) -> None:
    """Runs `step` until cancelled, through any failure. An outage is logged once, not at every attempt."""
    failing = False
    while True:
        await asyncio.sleep(seconds)
        try:
            await step()
        except Exception:
            if not failing:
                logger.exception("%s failed, and is tried again until it works", step.__qualname__)
            failing = True
        else:
            failing = False
