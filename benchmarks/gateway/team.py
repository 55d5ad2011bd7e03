"""Turnout in team mode, on a PostgreSQL and a Redis server of its own."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from benchmarks.gateway.turnout import Turnout
from tests.services import PostgresServer, RedisServer


class Team(Turnout):
    name, title = "team", "Turnout, team mode"

    def __init__(self, folder: Path, stub_url: str) -> None:
        super().__init__(folder, stub_url)
        self._servers = ExitStack()

    def set_up(self) -> Sequence[str | Path]:
        # They inherit the load generator's core.
        self.environment["TURNOUT_DATABASE_URL"] = self._servers.enter_context(PostgresServer()).url
        self.environment["TURNOUT_REDIS_URL"] = self._servers.enter_context(RedisServer()).url
        return super().set_up()

    def stop(self) -> None:
        with self._servers:
            super().stop()
