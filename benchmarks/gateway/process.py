"""A gateway under test: its own process, pinned to one core, on loopback, with a clean environment."""

import asyncio
import os
import socket
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.gateway.load import Target
from benchmarks.gateway.workloads import NAMED_MODEL, Workload

ROOT = Path(__file__).resolve().parents[2]
START_SECONDS = 180


class CannotRun(Exception):
    pass


class Gateway:
    name: str
    title: str
    # Whether it serves an Anthropic client from a Chat Completions provider.
    translates = False

    def __init__(self, folder: Path, stub_url: str) -> None:
        self.folder, self.stub_url = folder / self.name, stub_url
        self.folder.mkdir()
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.headers: dict[str, str] = {}
        self.target = Target(self.port, self.headers)
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "LANG": "C.UTF-8"}
        self.process: psutil.Popen | None = None

    def set_up(self) -> Sequence[str | Path]:
        """Installs and configures, fills in `headers` and `environment`, and returns the command."""
        raise NotImplementedError

    async def prepare(self, workload: Workload) -> None:
        """Called before each row."""

    def model(self, workload: Workload) -> str:
        return NAMED_MODEL

    async def start(self, core: int | None) -> None:
        command = self.set_up()
        with (self.folder / "log").open("wb") as output:
            self.process = psutil.Popen(
                command,
                cwd=self.folder,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                # Before the program starts, so that every thread and child inherits it.
                preexec_fn=None if core is None else lambda: os.sched_setaffinity(0, {core}),
            )
        deadline = time.monotonic() + START_SECONDS
        while not await self.is_ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise CannotRun(f"{self.title} did not start:\n{self.log_tail()}")
            await asyncio.sleep(0.2)

    def log_tail(self) -> str:
        return (self.folder / "log").read_text(errors="replace")[-3000:]

    async def is_ready(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def _processes(self) -> list[psutil.Process]:
        if self.process is None or self.process.poll() is not None:
            return []
        return [self.process, *self.process.children(recursive=True)]

    def cpu_seconds(self) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in self._processes())

    def megabytes(self) -> float:
        return sum(process.memory_info().rss for process in self._processes()) / 1e6

    def stop(self) -> None:
        processes = self._processes()
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
        for process in psutil.wait_procs(processes, timeout=10)[1]:
            process.kill()


def run(
    command: Sequence[str | Path], environment: Mapping[str, str] | None = None, cwd: Path | None = None
) -> str:
    try:
        done = subprocess.run(command, env=environment, cwd=cwd, capture_output=True, text=True)
    except FileNotFoundError:
        raise CannotRun(f"{command[0]} is not installed") from None
    if done.returncode:
        raise CannotRun(f"`{' '.join(map(str, command))}` failed:\n{done.stderr[-3000:]}")
    return done.stdout.strip()
