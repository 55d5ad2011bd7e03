"""Server-sent events."""

import orjson

from protocols.errors import ApiError, ErrorKind
from protocols.wire import Json

LARGEST_EVENT = 32 * 2**20
COMMENT = b": keep-alive\n\n"


class EventSplitter:
    """Gives whole events, without their closing blank line, however the bytes were cut."""

    __slots__ = ("_pending",)

    def __init__(self) -> None:
        self._pending = bytearray()

    def split(self, data: bytes) -> list[bytes]:
        if b"\r" in data:
            data = data.replace(b"\r", b"")
        if pending := self._pending:
            searched = len(pending) - 1
            pending += data
            if pending.find(b"\n\n", searched) < 0:
                if len(pending) > LARGEST_EVENT:
                    raise ApiError(ErrorKind.PROVIDER, "The provider sent an event larger than 32 MiB.")
                return []
            data = bytes(pending)
            pending.clear()
        events = data.split(b"\n\n")
        pending += events.pop()
        return events

    def rest(self) -> bytes:
        rest = bytes(self._pending).strip()
        self._pending.clear()
        return rest


def data_of(event: bytes) -> bytes:
    if event.startswith(b"data: ") and b"\n" not in event:
        return event[6:]
    lines = event.removeprefix(b"\xef\xbb\xbf").split(b"\n")
    return b"\n".join([line[5:] for line in lines if line.startswith(b"data:")]).strip()


def data_event(document: Json) -> bytes:
    return b"data: %b\n\n" % orjson.dumps(document)


def named_event(document: Json) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (document["type"].encode(), orjson.dumps(document))
