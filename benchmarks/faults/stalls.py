"""Providers and clients that misbehave, all at once. In the end none may still hold a socket or a budget."""

import itertools
import random
import socket
import socketserver
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import orjson
import psutil
from redis import Redis

from benchmarks.faults.team import Team, Web
from benchmarks.gateway.report import Verdict as Check
from routing.models import Activity
from tests.support.installation import GREETING, dialogue, eventually, model
from tests.support.providers import Answer

SILENCE_SECONDS, ANSWER_SECONDS = 2, 6
CLIENT_SECONDS = 120
EACH = 4

_OK = b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n"
_WORDS = b"data: %b\n\n" % orjson.dumps({"choices": [{"index": 0, "delta": {"content": "word " * 2000}}]})


def _for_ever(first: bytes, then: bytes, pause: float) -> Iterator[bytes]:
    yield first
    while True:
        time.sleep(pause)
        yield then


PROVIDERS: dict[str, Callable[[], Iterable[bytes]]] = {
    "hangs": list,
    "hangs-in-mid-answer": lambda: [_OK, _WORDS],
    "drips-headers": lambda: _for_ever(b"HTTP/1.1 200 OK\r\nX: ", b"x", 0.5),
    "drips-body": lambda: _for_ever(_OK, b" ", 0.5),
    "drips-an-error": lambda: _for_ever(b"HTTP/1.1 500 No\r\nConnection: close\r\n\r\n", b"\0", 0.5),
    "only-keeps-alive": lambda: _for_ever(_OK, b": ping\n\n", 0.5),
    "never-ends": lambda: _for_ever(_OK, _WORDS, 0.02),
    "speaks-no-http": lambda: [random.Random(0).randbytes(2**16)],
    "sends-garbage": lambda: [_OK, b"data: \0\xff{\n\n", random.Random(0).randbytes(2**16)],
    "sends-bad-gzip": lambda: [b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n", b"x" * 100],
}
# It has the default time-outs, so only the client's stall can end its answers.
_GUSHES = "gushes"


class _Misbehaving(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        name = self.rfile.readline().split(b"/")[1].decode()
        with suppress(ConnectionError):
            for piece in _for_ever(_OK, _WORDS * 20, 0.02) if name == _GUSHES else PROVIDERS[name]():
                self.wfile.write(piece)
            self.rfile.read()


class _Provider(socketserver.ThreadingTCPServer):
    daemon_threads, request_queue_size = True, 1024


def _peers(web: Web) -> set[int]:
    return {one.raddr.port for one in psutil.Process(web.process.pid).net_connections() if one.raddr}


def _stalled_clients(web: Web, key: str, stack: ExitStack) -> dict[str, set[int]]:
    def request(model: str, stream: bool) -> bytes:
        body = orjson.dumps({"model": model, "stream": stream, "messages": dialogue(GREETING)})
        return head(b"/v1/chat/completions", len(body)) + body

    def head(path: bytes, length: int) -> bytes:
        lines = b"POST %b HTTP/1.1\r\nhost: localhost\r\nx-api-key: %b\r\ncontent-length: %d\r\n\r\n"
        return lines % (path, key.encode(), length)

    def connect(data: bytes) -> int:
        connection = stack.enter_context(socket.socket())
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        connection.connect(("127.0.0.1", web.port))
        connection.sendall(data)
        return connection.getsockname()[1]

    clients = {
        "never reads its stream": request(_GUSHES, True),
        "never reads its 8 MB answer": request("t1", False),
        "sends nothing": b"",
        "stops in its headers": b"POST /v1/messages HTTP/1.1\r\nhost",
        "stops in its body": head(b"/v1/messages", 100) + b"{",
        "stops in its upload": head(b"/api/evaluate", 100) + b"{",
    }
    return {title: {connect(data) for _ in range(EACH)} for title, data in clients.items()}


def _ask(web: Web, key: str, name: str, stream: bool) -> tuple[int, bool, float, str]:
    began = time.monotonic()
    reply = web.chat(GREETING, key=key, model=name, stream=stream)
    is_told = "error" in orjson.loads(reply.content.strip().rpartition(b"\n")[2].removeprefix(b"data: "))
    return reply.status_code, is_told, time.monotonic() - began, reply.headers["x-prompt-route-id"]


def run(team: Team) -> Iterator[Check]:
    web = team.webs[0]
    with ExitStack() as stack:
        provider = stack.enter_context(_Provider(("127.0.0.1", 0), _Misbehaving))
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        stack.callback(provider.shutdown)
        port = provider.server_address[1]
        limits = {"Timeout": f"00:00:{SILENCE_SECONDS:02}", "MaxDuration": f"00:00:{ANSWER_SECONDS:02}"}
        names = [*PROVIDERS, _GUSHES]
        team.configure(
            [
                {"Name": name, "BaseUrl": f"http://127.0.0.1:{port}/{name}"}
                | (limits if name in PROVIDERS else {})
                for name in names
            ],
            [model(name, 1, name, InputPrice=9) for name in names],
            Budgets=[{"Scope": "Key", "Name": "stalls", "Tokens": 10**12}],
        )
        key = team.add_key("stalls")
        team.remote.respond = lambda request: Answer("word " * 1_600_000)
        began, clients = time.monotonic(), _stalled_clients(web, key, stack)

        asked = list(itertools.product(PROVIDERS, [False, True] * (EACH // 2)))
        with ThreadPoolExecutor(len(asked)) as threads:
            replies = list(threads.map(lambda pair: _ask(web, key, *pair), asked))
        for index, name in enumerate(PROVIDERS):
            statuses, told, seconds, _ = zip(*replies[index * EACH : (index + 1) * EACH], strict=True)
            measured = f"status {' or '.join(map(str, sorted(set(statuses))))}, within {max(seconds):.1f} s"
            is_met = all(told) and 500 not in statuses and max(seconds) < 3 * ANSWER_SECONDS
            yield Check(f"A provider that {name.replace('-', ' ')}", measured, "an error in time", is_met)

        for title, ports in clients.items():
            while (held := ports & _peers(web)) and time.monotonic() < began + CLIENT_SECONDS:
                time.sleep(1)
            measured = (
                f"{len(held)} still open" if held else f"closed within {time.monotonic() - began:.0f} s"
            )
            yield Check(f"A client that {title}", measured, "closed", not held)
        yield _nothing_is_left(team, port, {reply[-1] for reply in replies})
    team.remote.reset()


def _nothing_is_left(team: Team, provider_port: int, ids: set[str]) -> Check:
    def left() -> Counter[str]:
        with Redis.from_url(team.redis.url) as redis:
            held = sum(int(redis.get(name) or 0) for name in redis.scan_iter("turnout:hold:*:stalls"))
        unrecorded = len(ids) - Activity.objects.filter(id__in=ids).count()
        return +Counter(sockets=provider_port in _peers(team.webs[0]), held=held, unrecorded=unrecorded)

    with suppress(AssertionError):
        eventually(lambda: not left(), 10)
    measured = str(dict(found)) if (found := left()) else "no provider socket, hold or missing record"
    return Check("Left behind", measured, "nothing", not found)
