"""The two ways an answer travels back: passed through, or translated."""

import weakref
from abc import ABC, abstractmethod
from contextlib import suppress

import orjson

from protocols.dialects import DIALECTS
from protocols.errors import ApiError, ErrorKind
from protocols.messages import Message
from protocols.outcome import Usage
from protocols.reply import Reader, Reply, Writer
from protocols.requests import ClientRequest
from protocols.shapes import with_exact_integers
from protocols.sse import EventSplitter, data_of
from protocols.target import Target
from protocols.tools import Tool
from protocols.wire import Protocol

# Readers index into a provider's JSON freely; these are what a wrong shape then raises.
UNREADABLE = (ValueError, TypeError, LookupError, AttributeError)

_DONE = b"[DONE]"
_MOST_OPENING_EVENTS = 3
_MOST_UNREAD_EVENTS = 512


def unreadable() -> ApiError:
    return ApiError(ErrorKind.PROVIDER, "The provider's answer does not follow its protocol.")


class Relay(ABC):
    def __init__(self, request: ClientRequest, target: Target, tools: list[Tool]) -> None:
        self.request = request
        self.reply = Reply(target.protocol, target.model, tools)
        self.reader = DIALECTS[target.protocol].reader(self.reply)
        self.has_sent = False

    @abstractmethod
    def whole(self, body: bytes) -> bytes: ...

    @abstractmethod
    def feed(self, events: list[bytes]) -> None: ...

    @abstractmethod
    def finish(self) -> None:
        """Ends a stream whose provider gave a stop reason but no closing event."""

    @abstractmethod
    def take(self) -> bytes:
        """What is ready for the client."""

    @abstractmethod
    def own_writer(self) -> Writer:
        """A writer for events of the gateway's own."""

    def full_reply(self) -> Reply:
        return self.reply

    def usage(self) -> Usage:
        return self.reply.reported_usage() or self.full_reply().estimated_usage(self.request.estimated_tokens)

    def _new_writer(self) -> Writer:
        return DIALECTS[self.request.protocol].writer(self.reply, self.request.document)


def _read(reader: Reader, event: bytes) -> None:
    data = data_of(event)
    if data == _DONE:
        _read_done(reader)
    elif data:
        reader.read_event(orjson.loads(data))


def _read_done(reader: Reader) -> None:
    if reader.reply.origin is Protocol.CHAT:
        reader.finish()


def read_answer(protocol: Protocol, sent: bytes, *, streamed: bool) -> Message:
    """The answer in all that a client was sent."""
    reader = DIALECTS[protocol].reader(Reply(protocol, ""))
    if streamed:
        for event in EventSplitter().split(sent):
            with suppress(ApiError, *UNREADABLE):
                _read(reader, event)
    else:
        reader.read_whole(orjson.loads(sent))
    # A provider runs its own tools before it answers from what they found.
    return Message("assistant", (*reader.reply.foreign.values(), *reader.reply.message().parts))


class TranslatingRelay(Relay):
    def __init__(self, request: ClientRequest, target: Target, tools: list[Tool]) -> None:
        super().__init__(request, target, tools)
        self._writer = self._new_writer()
        if request.stream:
            # Weak, since a cycle would keep the whole request in memory until the next collection.
            self.reply.writer = weakref.proxy(self._writer)

    def whole(self, body: bytes) -> bytes:
        self.reader.read_whole(with_exact_integers(orjson.loads(body), body))
        return self.gathered()

    def gathered(self) -> bytes:
        return orjson.dumps(self._writer.whole(self.usage()))

    def stream_whole(self, body: bytes) -> None:
        self.reader.read_whole(with_exact_integers(orjson.loads(body), body))
        self._writer.finish(self.usage())

    def feed(self, events: list[bytes]) -> None:
        for event in events:
            _read(self.reader, event)
            if self.reply.finished:
                self._writer.finish(self.usage())
                return

    def finish(self) -> None:
        self.reader.finish()
        self._writer.finish(self.usage())

    def take(self) -> bytes:
        written = self._writer.take()
        self.has_sent |= bool(written)
        return written

    def own_writer(self) -> Writer:
        return self._writer


class PassingRelay(Relay):
    """Parses only the events that bear on the outcome. Prose is kept unread until someone asks for it."""

    def __init__(self, request: ClientRequest, target: Target, tools: list[Tool]) -> None:
        super().__init__(request, target, tools)
        self._out: list[bytes] = []
        self._unread: list[bytes] = []
        self._full_reader: Reader | None = None
        self._first = self._last = b""

    def whole(self, body: bytes) -> bytes:
        document = orjson.loads(body)
        self.reader.read_whole(document)
        return orjson.dumps(document) if self.reader.mend_whole(document) else body

    def feed(self, events: list[bytes]) -> None:
        reply, is_only_text = self.reply, self.reader.is_only_text
        for event in events:
            if reply.has_text and is_only_text(event):
                self._out.append(event)
            else:
                self._inspect(event)
            self._unread.append(event)
            if reply.finished:
                break
        # Events are many times larger than their text, so a long stream is not kept as it came.
        if len(self._unread) > _MOST_UNREAD_EVENTS:
            self.full_reply()

    def _inspect(self, event: bytes) -> None:
        data = data_of(event)
        if not data:
            return
        if data == _DONE:
            _read_done(self.reader)
        else:
            document = orjson.loads(data)
            self.reader.read_event(document)
            wants_usage = (self.request.document.get("stream_options") or {}).get("include_usage")
            if (mended := self.reader.mend_event(document, bool(wants_usage))) is not None:
                self._out += mended.split(b"\n\n")[:-1]
                return
        self._out.append(event)

    def finish(self) -> None:
        self.reader.finish()
        closing = b"data: [DONE]"
        if self.reply.origin is Protocol.MESSAGES:
            closing = b'event: message_stop\ndata: {"type":"message_stop"}'
        self._out.append(closing)

    def take(self) -> bytes:
        out, reply = self._out, self.reply
        if not out:
            return b""
        if not self.has_sent:
            begun = reply.drafts or reply.has_other_output or reply.finished
            if not begun and len(out) <= _MOST_OPENING_EVENTS:
                return b""
            self.has_sent, self._first = True, out[0]
        self._last = out[-1]
        written = b"\n\n".join(out) + b"\n\n"
        out.clear()
        return written

    def own_writer(self) -> Writer:
        writer = self._new_writer()
        writer.follow(self._first, self._last)
        return writer

    def full_reply(self) -> Reply:
        if not self.request.stream:
            return self.reply
        if self._full_reader is None:
            self._full_reader = type(self.reader)(Reply(self.reply.origin, self.reply.model))
        for event in self._unread:
            # These went to the client unread, so a bad one is past refusing.
            with suppress(ApiError, *UNREADABLE):
                _read(self._full_reader, event)
        self._unread.clear()
        return self._full_reader.reply
