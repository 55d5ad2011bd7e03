"""The scripted provider's HTTP server, on a thread of its own."""

import asyncio
import hashlib
import threading
from collections import defaultdict, deque

from aiohttp import web

from tests.support.providers import formats, rules
from tests.support.providers.script import Answer, Received

_PATHS = {"/v1/chat/completions": "chat", "/v1/messages": "messages", "/v1/responses": "responses"}


def hashed_vector(text):
    """Texts that share words get similar vectors."""
    vector = [0.0] * 64
    for word in text.lower().split() or [""]:
        vector[hashlib.sha256(word.encode()).digest()[0] % len(vector)] += 1
    return vector


class ScriptedProvider:
    def __init__(self, *, api_key=None, models=("small", "large"), strict=True):
        self.api_key = api_key  # If set, any other key gets 401.
        self.models = list(models)  # What GET /v1/models lists. Any name is answered.
        self.strict = strict  # False accepts what the real APIs refuse, such as unknown fields.
        self.embed = hashed_vector
        self.reset()

    def reset(self):
        self.requests = []
        self.refusals = []
        self.respond = lambda request: Answer()
        self._scripts = defaultdict(deque)

    def script(self, *answers, model=None):
        """Queues answers (or plain texts) for the next requests, or for the next ones to one model."""
        self._scripts[model].extend(answers)

    @property
    def anthropic_url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def openai_url(self):
        return f"{self.anthropic_url}/v1"

    def start(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._listen(), self._loop).result()
        return self

    def stop(self):
        """Afterwards its address refuses connections."""
        if not self._loop.is_closed():
            asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.stop()

    async def _listen(self):
        app = web.Application(client_max_size=64 * 2**20, middlewares=[self._check_key])
        app.add_routes([web.post(path, self._answer) for path in _PATHS])
        app.add_routes([web.get("/v1/models", self._list), web.post("/v1/embeddings", self._embeddings)])
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.05, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=2048).start()
        self.port = self._runner.addresses[0][1]

    @web.middleware
    async def _check_key(self, http, handler):
        anthropic = "anthropic-version" in http.headers
        key = http.headers.get("x-api-key") if anthropic else http.headers.get("authorization", "")[7:]
        if self.api_key in (None, key):
            return await handler(http)
        return _failure(
            "messages" if anthropic else "chat", Answer(status=401, error="The API key is wrong.")
        )

    async def _list(self, http):
        if "anthropic-version" in http.headers:
            data = [{"id": name, "type": "model", "display_name": name} for name in self.models]
            return web.json_response({"data": data, "has_more": False})
        data = [{"id": name, "object": "model", "created": 1, "owned_by": "script"} for name in self.models]
        return web.json_response({"object": "list", "data": data})

    async def _embeddings(self, http):
        request = await self._receive(http, "embeddings")
        texts = request.body["input"]
        texts = [texts] if isinstance(texts, str) else texts
        data = [
            {"object": "embedding", "index": n, "embedding": self.embed(text)} for n, text in enumerate(texts)
        ]
        usage = {"prompt_tokens": len(texts), "total_tokens": len(texts)}
        return web.json_response({"object": "list", "model": request.model, "data": data, "usage": usage})

    async def _receive(self, http, protocol):
        headers = {name.lower(): value for name, value in http.headers.items()}
        request = Received(protocol, http.path_qs, headers, await http.json())
        self.requests.append(request)
        return request

    async def _answer(self, http):
        request = await self._receive(http, _PATHS[http.path])
        try:
            if self.strict:
                rules.check(request.protocol, request.body, request.headers)
        except rules.Refusal as refusal:
            self.refusals.append(str(refusal))
            return _failure(request.protocol, Answer(status=400, error=str(refusal)))
        queue = self._scripts[request.model] or self._scripts[None]
        answer = queue.popleft() if queue else self.respond(request)
        try:
            return await _send(http, request, Answer(answer) if isinstance(answer, str) else answer)
        except (asyncio.CancelledError, ConnectionError):
            request.disconnected.set()
            raise


def _failure(protocol, answer):
    waiting = {} if answer.retry_after is None else {"retry-after": str(answer.retry_after)}
    body = formats.error(protocol, answer.status, answer.error)
    return web.json_response(body, status=answer.status, headers=answer.headers | waiting)


async def _wait_for(hold):
    while hold and not hold.is_set():
        await asyncio.sleep(0.01)


async def _send(http, request, answer):
    await asyncio.sleep(answer.delay)
    if request.stream and answer.status == 200 and answer.raw is None:
        return await _stream(http, request, answer)
    await _wait_for(answer.hold)
    if answer.raw is not None:
        kind = "text/event-stream" if request.stream and answer.status == 200 else "application/json"
        return web.Response(
            body=answer.raw, status=answer.status, headers={"content-type": kind} | answer.headers
        )
    if answer.status != 200:
        return _failure(request.protocol, answer)
    if answer.die_after is not None:
        http.transport.close()
    return web.json_response(formats.whole(request.protocol, answer, request.body), headers=answer.headers)


async def _stream(http, request, answer):
    response = web.StreamResponse(headers={"content-type": "text/event-stream"} | answer.headers)
    await response.prepare(http)
    sent = 0
    for event in formats.events(request.protocol, answer, request.body):
        if sent in (answer.die_after, answer.error_after):
            # The pause lets the caller read the chunks before it meets the failure.
            await asyncio.sleep(0.05)
            if sent == answer.die_after:
                http.transport.close()
            else:
                await response.write(formats.encode(formats.error_event(request.protocol, answer.error)))
            break
        if sent:
            await _wait_for(answer.hold)
        if answer.chunk_delay:
            await asyncio.sleep(answer.chunk_delay)
        await response.write(formats.encode(event))
        sent += formats.is_chunk(event)
    return response
