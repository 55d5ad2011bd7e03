"""The load generator: keep-alive connections that each send a request, check its reply and send the next."""

import asyncio
import math
import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, cast

import httptools

REPLY_TIMEOUT = 120


class WrongReply(Exception):
    pass


@dataclass
class Target:
    port: int
    headers: Mapping[str, str]
    # Every correct reply so far, warm-ups included.
    answered: int = 0

    def head(self, path: str) -> bytes:
        headers = {"Host": f"127.0.0.1:{self.port}", "Content-Type": "application/json", **self.headers}
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"POST {path} HTTP/1.1\r\n{lines}".encode()


class Connection(asyncio.Protocol):
    def __init__(self, head: bytes) -> None:
        self._head = head
        self._parser = httptools.HttpResponseParser(self)
        self._reply: asyncio.Future[int] | None = None
        self.received = bytearray()

    @classmethod
    async def open(cls, target: Target, path: str) -> "Connection":
        loop = asyncio.get_running_loop()
        try:
            return (await loop.create_connection(lambda: cls(target.head(path)), "127.0.0.1", target.port))[1]
        except OSError as error:
            raise WrongReply(f"no connection: {error}") from None

    async def post(self, body: bytes) -> bytes:
        if self._transport.is_closing():
            raise WrongReply("the gateway closed a keep-alive connection")
        self.received = bytearray()
        self._reply = asyncio.get_running_loop().create_future()
        self._transport.write(b"%bContent-Length: %d\r\n\r\n%b" % (self._head, len(body), body))
        status = await self._reply
        if status != 200:
            raise WrongReply(f"status {status}: {self.received[:300].decode(errors='replace')}")
        return bytes(self.received)

    def close(self) -> None:
        self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def connection_lost(self, error: Exception | None) -> None:
        if self._reply and not self._reply.done():
            self._reply.set_exception(WrongReply("the connection closed before the reply ended"))

    def on_body(self, body: bytes) -> None:
        self.received += body

    def on_message_complete(self) -> None:
        if self._reply and not self._reply.done():
            self._reply.set_result(self._parser.get_status_code())


@dataclass
class Run:
    seconds: float = 0
    # The share of its core that the load generator and the stub took.
    own_load: float = 0
    latencies: list[float] = field(default_factory=list)

    @property
    def rate(self) -> float:
        return len(self.latencies) / self.seconds

    @property
    def median(self) -> float:
        return statistics.median(self.latencies)


async def drive(
    target: Target,
    path: str,
    bodies: Iterator[bytes],
    check: Callable[[bytes], None],
    connections: int,
    seconds: float = math.inf,
) -> Run:
    """Sends until time or `bodies` run out. The clock stops when the last reply has ended."""
    run = Run()
    started, cpu_before = time.perf_counter(), time.process_time()

    async def client() -> None:
        connection = await Connection.open(target, path)
        try:
            while (sent := time.perf_counter()) < started + seconds and (body := next(bodies, None)):
                check(await connection.post(body))
                run.latencies.append(time.perf_counter() - sent)
                target.answered += 1
        finally:
            connection.close()

    await finish([asyncio.create_task(client()) for _ in range(connections)], lambda: target.answered)
    run.seconds = time.perf_counter() - started
    run.own_load = (time.process_time() - cpu_before) / run.seconds
    return run


async def finish(tasks: list[asyncio.Task[Any]], progress: Callable[[], int]) -> None:
    """Waits for all, and raises the first failure, or if `progress` stands still for too long."""
    try:
        while not all(task.done() for task in tasks):
            before = progress()
            done, waiting = await asyncio.wait(
                tasks, timeout=REPLY_TIMEOUT, return_when=asyncio.FIRST_EXCEPTION
            )
            if waiting and progress() == before and not any(task.exception() for task in done):
                raise WrongReply(f"no reply for {REPLY_TIMEOUT} s")
            for task in done:
                task.result()
        for task in tasks:
            task.result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
