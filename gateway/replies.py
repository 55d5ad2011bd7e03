"""Sends replies, and looks after a client while its answer is under way."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from gateway.bodies import Receive
from gateway.headers import Headers, error_headers, routing_headers
from protocols.errors import ApiError, ErrorKind
from protocols.wire import Protocol
from routing.turns import Turn

Send = Callable[[Any], Awaitable[None]]

KEEP_ALIVE_SECONDS = 7.5
# A client that takes nothing for this many keep-alive periods is given up on.
_PATIENCE = 8
# A reply that comes sooner than this is not worth the cost of watching over.
_UNWATCHED_SECONDS = 0.05

_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]


async def send_json(send: Send, status: int, body: bytes, headers: Headers) -> None:
    headers += [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


async def send_error(send: Send, protocol: Protocol, error: ApiError, headers: Headers) -> None:
    await send_json(send, error.status, error.body(protocol), headers + error_headers(error))


class Reply:
    """The answer to one turn. Its headers go out with the first bytes, when the serving model is known."""

    __slots__ = (
        "_began",
        "_copy",
        "_receive",
        "_send",
        "_turn",
        "_watcher",
        "_writing",
        "_wrote",
        "abandoned",
    )

    def __init__(self, turn: Turn, receive: Receive, send: Send, copy: list[bytes] | None = None) -> None:
        self._turn, self._receive, self._send, self._copy = turn, receive, send, copy
        self._began = self._wrote = self._writing = self.abandoned = False
        self._watcher: asyncio.TimerHandle | asyncio.Task | None = None

    async def write(self, events: bytes, *, more: bool = True) -> None:
        self._wrote = self._writing = True
        if self._copy is not None:
            self._copy.append(events)
        if not self._began:
            self._began = True
            headers = routing_headers(self._turn) + _STREAM_HEADERS
            await self._send({"type": "http.response.start", "status": 200, "headers": headers})
        await self._send({"type": "http.response.body", "body": events, "more_body": more})
        self._writing = False

    async def end(self, last: bytes) -> None:
        turn = self._turn
        self._writing = True
        if turn.error and self._began and turn.exchange:
            await self.write(turn.exchange.fail(turn.error), more=False)
        elif turn.error:
            await send_error(self._send, turn.protocol, turn.error, routing_headers(turn))
        elif turn.request and turn.request.stream:
            await self.write(last, more=False)
        else:
            await send_json(self._send, 200, last, routing_headers(turn))

    async def cut_off(self) -> None:
        """Tells the client why its answer ends, when the process stops with the answer under way."""
        self.stop_watching()
        if not self._writing:
            self._turn.error = ApiError(ErrorKind.UNAVAILABLE, "Turnout is stopping. Send the request again.")
            await self.end(b"")

    def watch(self) -> None:
        """From now on, cancels the calling task if the client leaves. Call it once the body has been read."""
        serving = asyncio.current_task()
        assert serving

        def start() -> None:
            self._watcher = asyncio.create_task(self._watch(serving))

        self._watcher = serving.get_loop().call_later(_UNWATCHED_SECONDS, start)

    def stop_watching(self) -> None:
        if self._watcher:
            self._watcher.cancel()
            # Its traceback points back here, and that cycle would keep the whole request in memory.
            self._watcher = None

    async def _watch(self, serving: asyncio.Task) -> None:
        turn, quiet_periods = self._turn, 0
        while not (self._writing and quiet_periods >= _PATIENCE):
            self._wrote = False
            with suppress(TimeoutError):
                async with asyncio.timeout(KEEP_ALIVE_SECONDS):
                    if (
                        quiet_periods
                        and not self._writing
                        and turn.exchange
                        and turn.request
                        and turn.request.stream
                    ):
                        await self.write(turn.exchange.keep_alive(may_open=turn.is_always_translated))
                        self._wrote, quiet_periods = False, 0
                    # All that can follow the body is the disconnect.
                    await self._receive()
                    break
            quiet_periods = 0 if self._wrote else quiet_periods + 1
        # Once the turn is recorded, what remains is its bookkeeping, which must not be cut short.
        if self._writing or not turn.recorded:
            self.abandoned = True
            serving.cancel()
