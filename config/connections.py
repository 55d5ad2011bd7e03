"""uvicorn's HTTP connection, which by itself waits for a client for ever and reads headers of any size."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MOST_HEADER_BYTES = 64 * 2**10
_CHECKS = 4


class _HeadWithBody:
    """One reply's transport. uvicorn writes the head apart, which costs a system call and wakes the client twice."""

    __slots__ = ("_head", "_loop", "_transport")

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport, self._loop = transport, loop
        self._head: bytes | None = None

    def write(self, data: bytes) -> None:
        if self._head is None:
            self._head = data
            self._loop.call_soon(self._release)
        else:
            self._transport.write(self._head + data)
            self._head = b""

    def _release(self) -> None:
        if self._head and not self._transport.is_closing():
            self.write(b"")

    def is_closing(self) -> bool:
        return self._transport.is_closing()

    def close(self) -> None:
        self._release()
        self._transport.close()


class Connection(HttpToolsProtocol):
    # For a client that is in the middle of a request and sends nothing, or has a reply waiting and takes nothing.
    patience_seconds: float = 60

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._header_bytes = self._steps = 0
        self._check(None, 0)

    def connection_lost(self, error: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(error)

    def data_received(self, data: bytes) -> None:
        self._header_bytes += len(data)
        super().data_received(data)
        if self._header_bytes > MOST_HEADER_BYTES and self in self.connections:
            self.send_400_response("A request's address and headers may be at most 64 KiB.")

    def on_headers_complete(self) -> None:
        before = self.cycle
        super().on_headers_complete()
        if self.cycle is not before:
            self.cycle.transport = _HeadWithBody(self.transport, self.loop)  # type: ignore[assignment]

    def on_body(self, body: bytes) -> None:
        self._header_bytes, self._steps = 0, self._steps + 1
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._header_bytes, self._steps = 0, self._steps + 1
        super().on_message_complete()

    def resume_writing(self) -> None:
        self._steps += 1
        super().resume_writing()

    def _waits_for_client(self) -> bool:
        if self.transport.get_write_buffer_size():
            return True
        if self.cycle is None or self.cycle.response_complete:
            return self.timeout_keep_alive_task is None
        return self.cycle.more_body and not self.flow.read_paused

    def _check(self, before: object, stalls: int) -> None:
        # A WebSocket has left this set, and has pings.
        if self not in self.connections:
            return
        progress = (self._steps, self.transport.get_write_buffer_size())
        stalls = stalls + 1 if progress == before and self._waits_for_client() else 0
        self._timer = self.loop.call_later(self.patience_seconds / _CHECKS, self._check, progress, stalls)
        if stalls == _CHECKS:
            # Closing would wait until the client had taken what is left.
            self.transport.abort()
