"""A real web process: its memory, and whether heavy work holds up a stream that is open meanwhile."""

import asyncio
import subprocess
import sys
import time
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any

import aiohttp
import orjson
import psutil
from aiohttp import web

from accounts.keys import create_key
from accounts.models import Member
from accounts.tokens import create_token
from benchmarks.scale.addresses import addresses
from benchmarks.scale.fill import ACTOR
from benchmarks.scale.pages import owner_client
from benchmarks.scale.texts import Texts, route_name
from benchmarks.scale.timing import Timing
from config import memory
from evaluation import sets
from evaluation.parsing import MOST_CASES, json_lines
from routing.configuration import versions
from tests.services import free_port

CHUNK_SECONDS = 0.01
_CHUNK = b"data: %b\n\n" % orjson.dumps({"id": "c", "choices": [{"index": 0, "delta": {"content": "word "}}]})


async def _endless_answer(request: web.Request) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    with suppress(ConnectionError):
        while True:
            await response.write(_CHUNK)
            await asyncio.sleep(CHUNK_SECONDS)
    return response


class _Session:
    """Made outside the event loop, since it uses the database."""

    def __init__(self, size: float) -> None:
        self.port, self.provider_port = free_port(), free_port()
        connector = {"Name": "synthetic", "BaseUrl": f"http://127.0.0.1:{self.provider_port}/v1"}
        versions.edit(ACTOR, lambda config: config.replace(connectors=[connector]), source="api")
        self.key = create_key(ACTOR, "streaming")[1]
        self.token = create_token(ACTOR, Member.objects.earliest("pk"), "scale")[1]
        self.cookies = {name: one.value for name, one in owner_client().cookies.items()}
        self.addresses = [address for _, address in addresses()]
        self.texts, self.set = Texts(5), sets.current().pk
        self.largest_set = b"".join(json_lines(self.texts.cases(MOST_CASES * size)))
        self.timings: list[Timing] = []

    async def measure(self, process: psutil.Process) -> None:
        provider = web.Application()
        provider.router.add_post("/v1/chat/completions", _endless_answer)
        runner = web.AppRunner(provider, shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", self.provider_port).start()
        self.process, patience = process, aiohttp.ClientTimeout(total=None, sock_read=600)
        async with aiohttp.ClientSession(f"http://127.0.0.1:{self.port}", timeout=patience) as self.http:
            began = time.perf_counter()
            await asyncio.wait_for(self._ready(), 600)
            self._note("Start, until ready", began, 0, None)
            await self._streaming("Idle", asyncio.sleep(1))
            await self._streaming("Every page and API read", self._read_all())
            await self._streaming("`POST api/evaluate`", self._write("POST", "evaluate?calibrate=true"))
            path, body = f"routes/{route_name(2)}/utterances", {"utterance": self.texts.prompt(2)}
            await self._streaming("Add an utterance", self._write("POST", path, json=body))
            replacing = self._write("PUT", "evaluation/set", data=self.largest_set)
            await self._streaming("Replace the set (100,000 cases at size 1)", replacing)
            await self._write("POST", f"evaluation/sets/{self.set}/restore")
            await self._streaming("Idle again", asyncio.sleep(2 * memory.SECONDS))
        await runner.cleanup()

    async def _ready(self) -> None:
        while True:
            with suppress(aiohttp.ClientConnectionError):
                async with self.http.get("/readyz") as reply:
                    if (await reply.json())["status"] == "ready":
                        return
            await asyncio.sleep(0.1)

    async def _read_all(self) -> None:
        for address in self.addresses:
            async with self.http.get(address, cookies=self.cookies) as reply:
                await reply.read()
                assert reply.status < 500 and reply.status not in (401, 403), (address, reply.status)

    async def _write(self, method: str, path: str, **body: Any) -> None:
        headers = {"Authorization": f"Bearer {self.token}"}
        async with self.http.request(method, f"/api/{path}", headers=headers, **body) as reply:
            assert await reply.read() and reply.ok, (path, await reply.text())

    async def _streaming(self, name: str, work: Awaitable[None]) -> None:
        body = {"model": "tiny", "stream": True, "messages": [{"role": "user", "content": name}]}
        headers = {"Authorization": f"Bearer {self.key}"}
        async with self.http.post("/v1/chat/completions", json=body, headers=headers) as stream:
            assert stream.ok, await stream.text()
            began = last = time.perf_counter()
            cpu, gap, working = self._cpu(), 0.0, asyncio.ensure_future(work)
            while not working.done():
                assert await stream.content.readany(), "The stream ended."
                gap, last = max(gap, time.perf_counter() - last), time.perf_counter()
            await working
            self._note(name, began, cpu, gap * 1000)

    def _cpu(self) -> float:
        return sum(self.process.cpu_times()[:2])

    def _note(self, name: str, began: float, cpu: float, gap: float | None) -> None:
        took = (time.perf_counter() - began) * 1000, (self._cpu() - cpu) * 1000
        megabytes = self.process.memory_info().rss / 1e6
        self.timings.append(Timing("Web process", name, *took, gap=gap, megabytes=megabytes))


def run(size: float) -> list[Timing]:
    session = _Session(size)
    command = [sys.executable, "-m", "config", "web", f"--port={session.port}"]
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            asyncio.run(session.measure(process))
        finally:
            process.kill()
    return session.timings
