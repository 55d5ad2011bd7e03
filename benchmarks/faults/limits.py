"""Sends what is past each stated limit to a web process that is killed if it outgrows a cap, as in a container."""

import gzip
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import httpx2 as httpx
import orjson
import psutil
import zstandard
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks.faults.team import Team, Web
from benchmarks.gateway.report import Verdict as Check
from graders.agents import create_agent
from graders.capture import keys
from tests.support.agents import exchange
from tests.support.installation import GREETING, TESTER

MIB = 2**20
CAP_MEGABYTES = 1000
MOST_CPU_SECONDS = 5
CHAT, SET, IMPORT = "/v1/chat/completions", "/api/evaluation/set", "/api/agents/limits/conversations"
CASE = b'{"prompt": "case", "tier": 1}'


def _spaces(mebibytes: int) -> Iterator[bytes]:
    return (b" " * MIB for _ in range(mebibytes))


def _tiny_values(mebibytes: int) -> bytes:
    return b'{"x": [' + b"[]," * (mebibytes * MIB // 3) + b"0]}"


def _zstd_bomb() -> bytes:
    return zstandard.compress(b" " * 64 * MIB) * 1024


def _empty_spans() -> bytes:
    export = ExportTraceServiceRequest(resource_spans=[{"scope_spans": [{"spans": [{}] * 10_000}]}])
    return export.SerializeToString() * 1500


def _row(**fields: Any) -> bytes:
    return orjson.dumps({"id": "row", "messages": exchange()} | fields)


GZIP, ZSTD = {"content-encoding": "gzip"}, {"content-encoding": "zstd"}
PROTOBUF = {"content-type": "application/x-protobuf"}
# What is sent, where, its body and headers, and what the refusal must name.
CASES: list[tuple[str, str, Callable[[], Any], dict[str, str], str]] = [
    ("Model request: 33 MiB", CHAT, lambda: b" " * 33 * MIB, {}, "32 MiB"),
    ("Model request: 64 MiB, chunked", CHAT, lambda: _spaces(64), {}, "32 MiB"),
    ("Model request: gzip of 8 GiB", CHAT, lambda: gzip.compress(b" " * 16 * MIB) * 512, GZIP, "32 MiB"),
    ("Model request: zstd of 64 GiB", CHAT, _zstd_bomb, ZSTD, "32 MiB"),
    ("Model request: 31 MiB of `[`", CHAT, lambda: b"[" * 31 * MIB, {}, "values"),
    ("Model request: 201 levels", CHAT, lambda: b'{"x":' + b"[" * 200 + b"]" * 200 + b"}", {}, "200 levels"),
    ("Model request: gzip of 31 MiB of `[],`", CHAT, lambda: gzip.compress(_tiny_values(31)), GZIP, "values"),
    ("Traces: zstd of 64 GiB", "/v1/traces", _zstd_bomb, ZSTD | PROTOBUF, "32 MiB"),
    ("Traces: 15 million empty spans", "/v1/traces", _empty_spans, PROTOBUF, "values"),
    ("Capture: a long name", CHAT, bytes, {"x-turnout-conversation": "n" * 201}, "200 characters"),
    (
        "Capture: large metadata",
        CHAT,
        bytes,
        {"x-turnout-metadata": f'{{"a": "{"m" * 4096}"}}'},
        "4096 bytes",
    ),
    ("Upload: 201 MiB, chunked", IMPORT, lambda: _spaces(201), {}, "200 MiB"),
    ("API body: 199 MiB of `[`", "/api/classify", lambda: b"[" * 199 * MIB, {}, "at most"),
    ("API body: 201 levels", "/api/classify", lambda: b"[" * 201 + b"]" * 201, {}, "200 levels"),
    ("API body: 199 MiB of `[],`", "/api/classify", lambda: _tiny_values(199), {}, "values"),
    ("API body: U+0000", "/api/keys", lambda: b'{"name": "a\\u0000"}', {}, "U+0000"),
    ("Set: 6 million cases as lines", SET, lambda: (CASE + b"\n") * 6 * 10**6, {}, "100,000 cases"),
    ("Set: 6 million cases as an array", SET, lambda: b"[%b0]" % ((CASE + b",") * 6 * 10**6), {}, "100,000"),
    ("Set: 20 million cases as CSV", SET, lambda: b"prompt,tier\n" + b"case,1\n" * 20 * 10**6, {}, "100,000"),
    ("Import: a row of 199 MiB", IMPORT, lambda: _row(id="i" * 199 * MIB), {}, "32 MiB"),
    ("Import: the same in an array", IMPORT, lambda: b"[%b]" % _row(id="i" * 199 * MIB), {}, "32 MiB"),
    ("Import: a row of 31 MiB of `[],`", IMPORT, lambda: _tiny_values(31), {}, "values"),
    ("Import: the same in an array", IMPORT, lambda: b"[%b]" % _tiny_values(31), {}, "values"),
    ("Import: a row of `[`", IMPORT, lambda: b"[" * 31 * MIB, {}, "200 levels"),
    ("Import: large metadata", IMPORT, lambda: _row(metadata={"a": "m" * 2**14}), {}, "16 KiB"),
    ("Import: a long id", IMPORT, lambda: _row(id="i" * 301), {}, "300 characters"),
]


@contextmanager
def _capped(web: Web) -> Iterator[list[float]]:
    """Gives the megabytes that were resident, read every 10 ms."""
    process, samples, stop = psutil.Process(web.process.pid), [0.0], threading.Event()

    def watch() -> None:
        while samples[-1] <= CAP_MEGABYTES:
            samples.append(process.memory_info().rss / 1e6)
            if stop.wait(0.01):
                return
        web.stop()

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield samples
    finally:
        stop.set()
        watcher.join()


def _refused(web: Web, title: str, send: Callable[[], str], named: str) -> Check:
    def cpu_seconds() -> float:
        return sum(psutil.Process(web.process.pid).cpu_times()[:2])

    before, reply = cpu_seconds(), "no reply"
    with _capped(web) as megabytes, suppress(httpx.TransportError, ConnectionError):
        reply = send()
    if web.process.poll() is not None:
        web.start()
        return Check(title, f"killed at {max(megabytes):.0f} MB", "refused", False)
    seconds = cpu_seconds() - before
    measured = f"{seconds:.2f} s of CPU, {max(megabytes):.0f} MB" + (
        "" if named in reply else f": {reply[:200]}"
    )
    return Check(title, measured, "refused", named in reply and seconds < MOST_CPU_SECONDS)


def _endless_header(web: Web) -> str:
    with socket.create_connection(("127.0.0.1", web.port), timeout=60) as connection:
        with suppress(ConnectionError):
            connection.sendall(b"GET /healthz HTTP/1.1\r\nx: ")
            for part in _spaces(100):
                connection.sendall(b"x" + part)
        return connection.recv(1000).decode()


def run(team: Team) -> Iterator[Check]:
    web, key = team.webs[0], team.add_key("limits")
    keys.start(TESTER, create_agent(TESTER, "limits"), "limits")
    web.chat(GREETING, key=key).raise_for_status()
    web.api.get("me").raise_for_status()
    yield _refused(web, "A header of 100 MiB", lambda: _endless_header(web), "64 KiB")
    for title, path, body, headers, named in CASES:
        headers = headers | {"authorization": f"Bearer {web.token if path.startswith('/api') else key}"}

        def send(path: str = path, body: Any = body, headers: Any = headers) -> str:
            return web.http.post(path, content=body(), headers=headers).text

        yield _refused(web, title, send, named)

    bomb = _zstd_bomb()

    def send_again_and_again() -> str:
        return [web.http.post(CHAT, content=bomb, headers=ZSTD | {"x-api-key": key}).text for _ in range(50)][
            -1
        ]

    yield _refused(web, "Model request: that zstd, 50 times", send_again_and_again, "32 MiB")
