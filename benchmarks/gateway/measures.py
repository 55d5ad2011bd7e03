"""What is measured: a row's speed, the cost of capture, memory over many requests, and many streams open at once."""

import asyncio
import itertools
import math
import statistics
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from benchmarks.gateway.load import Connection, Run, WrongReply, drive, finish
from benchmarks.gateway.process import CannotRun, Gateway
from benchmarks.gateway.stub import WORDS, Stub
from benchmarks.gateway.turnout import Turnout
from benchmarks.gateway.workloads import Workload

ROUNDS = 4
LOCKSTEP_CHUNKS = 5
MEMORY_SAMPLES = 10
CAPTURE_ROUNDS = 5


@dataclass(frozen=True)
class Speed:
    rate: float
    median_ms: float
    cpu_ms: float
    # The load generator and stub were near their own limit, so the gateway may be faster still.
    lower_bound: bool


class Timer:
    """One gateway on one row. The gateways take their rounds in turn, since the machine's speed drifts."""

    def __init__(self, gateway: Gateway, workload: Workload, most: int | None) -> None:
        """`most` bounds the requests of each step, where there are only so many."""
        self._gateway, self._workload, self._most = gateway, workload, most
        self._bodies = workload.bodies(gateway.model(workload))
        self._rounds: list[tuple[Run, float]] = []

    def _drive(self, most: int | None, connections: int, seconds: float) -> Awaitable[Run]:
        bodies, workload = itertools.islice(self._bodies, most), self._workload
        return drive(self._gateway.target, workload.path, bodies, workload.check, connections, seconds)

    async def warm_up(self, connections: int, seconds: float) -> None:
        await self._gateway.prepare(self._workload)
        # The first request may load half a program, so it does not count towards the warm-up's time.
        await self._drive(1, 1, math.inf)
        await self._drive(self._most, connections, seconds / 4)
        self._alone = await self._drive(self._most, 1, seconds / 8)

    async def round(self, connections: int, seconds: float) -> None:
        before = self._gateway.cpu_seconds()
        run = await self._drive(self._most, connections, seconds / ROUNDS)
        # Recording goes on after the last reply.
        await asyncio.sleep(0.35)
        self._rounds.append((run, self._gateway.cpu_seconds() - before))

    def speed(self) -> Speed:
        replies = sum(len(run.latencies) for run, _ in self._rounds)
        if not replies:
            raise CannotRun("There are too few prompts.")
        return Speed(
            replies / sum(max(run.seconds, cpu) for run, cpu in self._rounds),
            self._alone.median * 1000,
            sum(cpu for _, cpu in self._rounds) / replies * 1000,
            statistics.mean(run.own_load for run, _ in self._rounds) > 0.9,
        )


async def capture_cost(turnout: Turnout, workload: Workload, connections: int, seconds: float) -> float:
    """The share of throughput that a captured key loses. The keys take turns, since the machine's speed drifts."""
    await turnout.prepare(workload)
    sending = (turnout.target, workload.path, workload.bodies(turnout.model(workload)), workload.check)
    plain = turnout.headers["Authorization"]

    async def cpu_each(authorization: str) -> float:
        turnout.headers["Authorization"] = authorization
        before = turnout.cpu_seconds()
        run = await drive(*sending, connections, seconds / CAPTURE_ROUNDS)
        # Handing over and storing go on after the last reply.
        await asyncio.sleep(0.6)
        return (turnout.cpu_seconds() - before) / len(run.latencies)

    await cpu_each(plain)
    captured = [
        (await cpu_each(f"Bearer {turnout.captured_key}"), await cpu_each(plain))
        for _ in range(CAPTURE_ROUNDS)
    ]
    return statistics.median(1 - without / with_capture for with_capture, without in captured)


async def memory(gateway: Gateway, mix: Sequence[Workload], connections: int, requests: int) -> list[float]:
    """Resident megabytes after each tenth of the requests, which are taken from `mix` in turn."""
    await gateway.prepare(mix[0])
    sources = itertools.cycle([workload.bodies(gateway.model(workload)) for workload in mix])
    bodies = (next(source) for source in sources)
    samples = []
    for _ in range(MEMORY_SAMPLES):
        share = itertools.islice(bodies, requests // MEMORY_SAMPLES)
        await drive(gateway.target, mix[0].path, share, mix[0].check, connections)
        samples.append(gateway.megabytes())
    return samples


@dataclass(frozen=True)
class OpenStreams:
    # The longest time that one chunk took to reach every client.
    slowest_round_ms: float
    megabytes: float


async def open_streams(gateway: Gateway, workload: Workload, stub: Stub, count: int) -> OpenStreams:
    """The stub sends a chunk only once every client has the one before, so one held back stalls the run."""
    await gateway.prepare(workload)
    bodies = workload.bodies(gateway.model(workload))
    connections = [await Connection.open(gateway.target, workload.path) for _ in range(count)]

    async def client(connection: Connection) -> None:
        workload.check(await connection.post(next(bodies)))
        gateway.target.answered += 1

    async def until_all(counted: Callable[[], int], what: str) -> float:
        started = time.perf_counter()
        while (reached := counted()) < count:
            for task in tasks:
                if task.done():
                    task.result()
            if time.perf_counter() > started + 30:
                raise WrongReply(f"only {reached} of {count} streams {what}")
            await asyncio.sleep(0.005)
        return (time.perf_counter() - started) * 1000

    def having(word: str) -> Callable[[], int]:
        return lambda: sum(word.encode() in connection.received for connection in connections)

    held = stub.held = []
    tasks = [asyncio.create_task(client(connection)) for connection in connections]
    try:
        await until_all(held.__len__, "reached the provider")
        rounds = []
        for number, word in enumerate(WORDS[:LOCKSTEP_CHUNKS], start=1):
            stub.step()
            rounds.append(await until_all(having(word), f"passed on chunk {number}"))
        return OpenStreams(max(rounds), gateway.megabytes())
    finally:
        stub.release()
        try:
            await finish(tasks, lambda: gateway.target.answered)
        finally:
            for connection in connections:
                connection.close()
