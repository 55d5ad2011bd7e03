"""A Chat Completions provider that answers at once, and costs far less than any gateway in front of it."""

import asyncio
from collections.abc import Iterator
from typing import Any, cast

import httptools
import orjson

CHUNKS = 100
WORDS = [f"word{number} " for number in range(CHUNKS)]
STREAMED_ANSWER = "".join(WORDS)
ANSWER = "The points are set for the main line."

_IDENTITY = {"id": "chatcmpl-stub", "created": 1700000000, "model": "stub"}


def _usage(output: int) -> dict[str, int]:
    return {"prompt_tokens": 20, "completion_tokens": output, "total_tokens": 20 + output}


def _framed(data: bytes) -> bytes:
    event = b"data: %b\n\n" % data
    return b"%x\r\n%b\r\n" % (len(event), event)


def _event(**fields: Any) -> bytes:
    return _framed(orjson.dumps({**_IDENTITY, "object": "chat.completion.chunk", **fields}))


def _delta(finish_reason: str | None = None, **delta: str) -> bytes:
    return _event(choices=[{"index": 0, "delta": delta, "finish_reason": finish_reason}])


_CHOICE = {"index": 0, "message": {"role": "assistant", "content": ANSWER}, "finish_reason": "stop"}
_BODY = orjson.dumps({**_IDENTITY, "object": "chat.completion", "choices": [_CHOICE], "usage": _usage(9)})
_WHOLE = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%b" % (
    len(_BODY),
    _BODY,
)
_NOT_FOUND = b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n"
_STREAM_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
_PIECES = [
    _STREAM_HEAD + _delta(role="assistant", content=WORDS[0]),
    *(_delta(content=word) for word in WORDS[1:]),
]
_DONE = _framed(b"[DONE]") + b"0\r\n\r\n"
_STREAM = [*_PIECES, _delta("stop") + _DONE]
_STREAM_WITH_USAGE = [*_PIECES, _delta("stop") + _event(choices=[], usage=_usage(CHUNKS)) + _DONE]


class Stub:
    def __init__(self) -> None:
        self.url = ""
        # While this is a list, new streams join it and wait for `step`.
        self.held: list[_Connection] | None = None

    async def start(self) -> None:
        loop = asyncio.get_running_loop()
        self._server = await loop.create_server(lambda: _Connection(self), "127.0.0.1", 0, backlog=4096)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}/v1"

    def step(self) -> None:
        """Sends one more chunk on every held stream."""
        for connection in self.held or ():
            connection.send_piece()

    def release(self) -> None:
        held, self.held = self.held or [], None
        for connection in held:
            connection.send_rest()


class _Connection(asyncio.Protocol):
    def __init__(self, stub: Stub) -> None:
        self._stub = stub
        self._parser = httptools.HttpRequestParser(self)
        self._url = b""
        self._body: list[bytes] = []
        self._pieces: Iterator[bytes] = iter(())

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_url(self, url: bytes) -> None:
        self._url += url

    def on_body(self, body: bytes) -> None:
        self._body.append(body)

    def on_message_complete(self) -> None:
        url, body = self._url, b"".join(self._body)
        self._url, self._body = b"", []
        if url != b"/v1/chat/completions":
            self._transport.write(_NOT_FOUND)
            return
        request = orjson.loads(body)
        if not request.get("stream"):
            self._transport.write(_WHOLE)
            return
        wants_usage = (request.get("stream_options") or {}).get("include_usage")
        self._pieces = iter(_STREAM_WITH_USAGE if wants_usage else _STREAM)
        if self._stub.held is None:
            self.send_rest()
        else:
            self._stub.held.append(self)

    def send_piece(self) -> bool:
        piece = next(self._pieces, None)
        if piece is None or self._transport.is_closing():
            return False
        self._transport.write(piece)
        return not piece.endswith(_DONE)

    def send_rest(self) -> None:
        # One chunk per turn of the loop, or the loop would merge them into a single write.
        if self.send_piece():
            asyncio.get_running_loop().call_soon(self.send_rest)
