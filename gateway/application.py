"""The ASGI front door: model endpoints and health checks are served here, without Django's middleware."""

from collections.abc import Awaitable, Callable
from typing import Any

import orjson
from channels.layers import get_channel_layer

from gateway.bodies import Receive
from gateway.capturing import Recorder
from gateway.consumers import WITHOUT_V1, Completions, ModelList, TokenCount, Unknown
from gateway.keyed import Scope
from gateway.ratings import Ratings
from gateway.replies import Send, send_json
from gateway.reports import Outcomes, Traces
from protocols.wire import Protocol
from routing.activity import LIVE_GROUP
from routing.router import Router

Application = Callable[[Any, Any, Any], Awaitable[None]]


async def _announce(ids: list[str]) -> None:
    await get_channel_layer().group_send(LIVE_GROUP, {"type": "activity.stored", "ids": ids})


class Gateway:
    """Needs a server that sends lifespan events. All that is not its own goes to `rest`."""

    def __init__(self, rest: Application) -> None:
        self._rest, self._ready = rest, False
        self._router = router = Router(classifies=True, on_stored=_announce)
        self._recorder = recorder = Recorder()
        self._models, self._unknown = ModelList(router, "GET"), Unknown(router, "*")
        self._endpoints: dict[str, Application] = {
            "/v1/chat/completions": Completions(router, Protocol.CHAT, recorder),
            "/v1/messages": Completions(router, Protocol.MESSAGES, recorder),
            "/v1/messages/count_tokens": TokenCount(router, "POST", Protocol.MESSAGES),
            "/v1/responses": Completions(router, Protocol.RESPONSES, recorder),
            "/v1/feedback": Ratings(router, "POST"),
            "/v1/outcomes": Outcomes(router, "POST"),
            "/v1/traces": Traces(router, "POST"),
            "/v1/models": self._models,
            "/healthz": self._health,
            "/readyz": self._readiness,
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await self._endpoint(scope["path"].rstrip("/"))(scope, receive, send)
        elif scope["type"] == "lifespan":
            await self._lifespan(receive, send)
        else:
            await self._rest(scope, receive, send)

    def _endpoint(self, path: str) -> Application:
        if endpoint := self._endpoints.get(path):
            return endpoint
        if path.startswith("/v1/models/"):
            return self._models
        return self._unknown if f"{path}/".startswith("/v1/") or path in WITHOUT_V1 else self._rest

    async def _lifespan(self, receive: Receive, send: Send) -> None:
        await receive()
        async with self._router, self._recorder:
            await send({"type": "lifespan.startup.complete"})
            await receive()
        await send({"type": "lifespan.shutdown.complete"})

    async def _health(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send_json(send, 200, b'{"status":"ok"}', [])

    async def _readiness(self, scope: Scope, receive: Receive, send: Send) -> None:
        decider = self._router.live.runtime.decider
        # A later version's classifier loads while requests are served, so only the first one is waited for.
        self._ready = self._ready or decider.is_settled
        status = "loading" if not self._ready else "degraded" if decider.fault else "ready"
        await send_json(send, 200 if self._ready else 503, orjson.dumps({"status": status}), [])
