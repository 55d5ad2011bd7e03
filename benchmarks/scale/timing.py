"""What one piece of work costs."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from django.db import connection


@dataclass(frozen=True)
class Timing:
    """Times are in milliseconds. `cpu` leaves out a database server's."""

    kind: str
    name: str
    wall: float | None = None
    cpu: float | None = None
    queries: int | None = None
    # Of a repeated call: how long the first one took.
    first: float | None = None
    # The longest wait between two chunks of a stream that was open meanwhile.
    gap: float | None = None
    megabytes: float | None = None


def timed(kind: str, name: str, work: Callable[[], object]) -> Timing:
    queries = 0

    def count(execute: Callable[..., Any], *arguments: Any) -> Any:
        nonlocal queries
        queries += 1
        return execute(*arguments)

    with connection.execute_wrapper(count):
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    return Timing(kind, name, wall * 1000, cpu * 1000, queries)


def repeated(kind: str, name: str, work: Callable[[], object]) -> Timing:
    """The median of three calls."""
    calls = [timed(kind, name, work) for _ in range(3)]
    return replace(sorted(calls, key=lambda call: call.wall or 0)[1], first=calls[0].wall)


def command(name: str, *arguments: object) -> Timing:
    """Runs `turnout ARGUMENTS`. The memory is its peak."""
    began = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "config", *map(str, arguments)], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{name} failed.")
    seconds, cpu = time.perf_counter() - began, usage.ru_utime + usage.ru_stime
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return Timing("Commands", name, seconds * 1000, cpu * 1000, megabytes=megabytes)
