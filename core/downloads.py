from collections.abc import AsyncIterator, Iterable, Iterator

from asgiref.sync import sync_to_async
from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

_BYTES_PER_STEP = 2**18


class Download(StreamingHttpResponse):
    """Streams what a synchronous generator makes. Under ASGI, Django would first gather it all in memory."""

    def __init__(self, chunks: Iterable[bytes | str], filename: str, media_type: str) -> None:
        super().__init__(chunks, content_type=media_type)
        self["Content-Disposition"] = content_disposition_header(True, filename) or ""

    async def __aiter__(self) -> AsyncIterator[bytes]:
        chunks = iter(self)
        while data := await sync_to_async(_take)(chunks):
            yield data


def _take(chunks: Iterator[bytes]) -> bytes:
    data = bytearray()
    for chunk in chunks:
        data += chunk
        if len(data) >= _BYTES_PER_STEP:
            break
    return bytes(data)
