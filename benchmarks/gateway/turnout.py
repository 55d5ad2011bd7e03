"""Turnout under test: default settings, plus four models on the stub, a key and a budget."""

import asyncio
import json
import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import aiohttp

from benchmarks.gateway.process import ROOT, CannotRun, Gateway, run
from benchmarks.gateway.workloads import NAMED_MODEL, Workload

# What the download of the embedding model may need.
_HUB_VARIABLES = ("HF_HUB_", "HF_ENDPOINT", "SSL_CERT_")
_COUNT_RECORDS = "from routing.models import Activity; print(Activity.objects.count())"
_CAPTURE = """
from accounts.audit import Actor
from graders import agents
from graders.capture import keys
keys.start(Actor.command_line(), agents.create_agent(Actor.command_line(), "bench"), "captured")
"""
_COMMAND = (sys.executable, ROOT / "manage.py")


class Turnout(Gateway):
    name, title = "turnout", "Turnout"
    translates = True

    def _command(self, *arguments: str) -> str:
        return run([*_COMMAND, *arguments], self.environment, self.folder)

    def set_up(self) -> Sequence[str | Path]:
        self.environment |= {
            name: value for name, value in os.environ.items() if name.startswith(_HUB_VARIABLES)
        }
        self.environment["HF_HOME"] = os.environ.get("HF_HOME") or str(Path.home() / ".cache/huggingface")
        self.environment["TURNOUT_DATA_DIR"] = str(self.folder / "data")
        self._command("init")
        self.headers["Authorization"] = f"Bearer {self._command('key', 'add', 'bench')}"
        self.captured_key = self._command("key", "add", "captured")
        self._command("shell", "--verbosity=0", "--command", _CAPTURE)
        self._document = json.loads(self._command("config", "export"))
        self._document |= {
            "Connectors": [{"Name": "stub", "BaseUrl": self.stub_url, "ApiKey": "stub"}],
            "Models": [
                {
                    "Name": name,
                    "Connector": "stub",
                    "Model": name,
                    "Tier": tier,
                    "IsLocal": True,
                    "ContextWindow": 200_000,
                    "InputPrice": tier,
                    "OutputPrice": tier * 4,
                }
                for tier, name in enumerate([NAMED_MODEL, "medium", "large", "largest"], start=1)
            ],
            "Budgets": [{"Scope": "Key", "Name": key, "Money": 1_000_000} for key in ("bench", "captured")],
        }
        self._apply(keep_local_only=True)
        return [*_COMMAND, "web", f"--port={self.port}"]

    def _apply(self, keep_local_only: bool) -> None:
        routes = [{**r, "LocalOnly": r["LocalOnly"] and keep_local_only} for r in self._document["Routes"]]
        (self.folder / "config.json").write_text(json.dumps({**self._document, "Routes": routes}))
        self._command("config", "apply", "config.json")
        self._keeps_local_only = keep_local_only

    async def is_ready(self) -> bool:
        try:
            async with aiohttp.request("GET", f"http://127.0.0.1:{self.port}/readyz") as reply:
                status = (await reply.json())["status"]
        except aiohttp.ClientConnectionError:
            return False
        if status == "degraded":
            raise CannotRun(f"Turnout has no classifier, which would flatter it:\n{self.log_tail()}")
        return status == "ready"

    async def prepare(self, workload: Workload) -> None:
        if self._keeps_local_only == workload.names_model:
            self._apply(keep_local_only=not workload.names_model)
            # A change made by another process takes up to a second to arrive.
            await asyncio.sleep(2)

    def model(self, workload: Workload) -> str:
        return NAMED_MODEL if workload.names_model else "auto"

    def usage_records(self) -> int:
        """Waits a little for the last ones, which are written after their replies."""
        deadline = time.monotonic() + 15
        while True:
            count = int(self._command("shell", "--verbosity=0", "--command", _COUNT_RECORDS))
            if count >= self.target.answered or time.monotonic() > deadline:
                return count
