"""The installation under test: two web processes, two workers and beat, with a remote and a local provider."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

import httpx2 as httpx
from django.conf import settings
from django.db import connection

from accounts.keys import create_key
from accounts.models import Role
from accounts.tokens import create_token
from config.installation import initialise
from routing.configuration import versions
from tests.services import PostgresServer, RedisServer
from tests.support.installation import (
    CLASSIFICATION,
    TESTER,
    Gateway,
    clean_environment,
    eventually,
    ladder,
    model,
)
from tests.support.members import make_member
from tests.support.providers import ScriptedProvider


class Process:
    def __init__(self, log: Path, *arguments: str) -> None:
        self.log, self._command = log, [sys.executable, "-m", "config", *arguments]

    def start(self) -> None:
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self._command, env=clean_environment(), cwd=settings.DATA_DIR, stdout=log, stderr=log
            )

    def stop(self) -> None:
        """As `kill -9`."""
        self.process.kill()
        self.process.wait()


@contextmanager
def down(*parts: Any) -> Iterator[None]:
    connection.close()
    for part in parts:
        part.stop()
    try:
        yield
    finally:
        for part in parts:
            part.start()


class Web(Process, Gateway):
    def __init__(self, log: Path, key: str, token: str) -> None:
        Gateway.__init__(self, key)
        Process.__init__(self, log, "web", f"--port={self.port}")
        self.token = token
        self.api = httpx.Client(
            base_url=f"{self.url}/api/",
            headers={"Authorization": f"Bearer {token}"},
            timeout=60,
            trust_env=False,
        )

    def start(self) -> None:
        super().start()
        eventually(self.is_ready, 120)


class Team:
    def __init__(self, postgres: PostgresServer, redis: RedisServer, logs: Path) -> None:
        self.postgres, self.redis, self.logs = postgres, redis, logs

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.callback(connection.close_pool)
            self.remote, self.local = (stack.enter_context(ScriptedProvider()) for _ in range(2))
            initialise()
            self.configure()
            token = create_token(TESTER, make_member("owner@example.com", Role.OWNER), "faults")[1]
            key = self.add_key("app")
            self.logs.mkdir(exist_ok=True)
            self.webs = [Web(self.logs / f"web-{n}.log", key, token) for n in (1, 2)]
            self.workers = [Process(self.logs / f"worker-{n}.log", "worker") for n in (1, 2)]
            self.beat = Process(self.logs / "beat.log", "beat")
            for process in (*self.workers, self.beat, *self.webs):
                stack.callback(process.stop)
                process.start()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def configure(self, connectors: Any = (), models: Any = (), **sections: Any) -> None:
        """The remote models t1 to t4 and the local model "own", besides those given."""
        catalog = ladder(self.remote.openai_url)
        catalog["Connectors"] += [{"Name": "onsite", "BaseUrl": self.local.openai_url}, *connectors]
        catalog["Models"] += [model("own", 1, "onsite", IsLocal=True, InputPrice=1.5), *models]
        versions.apply(TESTER, CLASSIFICATION | catalog | sections, source="api")

    def add_key(self, name: str, **limits: Any) -> str:
        return create_key(TESTER, name, **limits)[1]
