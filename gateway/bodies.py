"""Reads a request's body, within the size limit."""

import gzip
import io
import zlib
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import zstandard

from protocols.errors import ApiError, ErrorKind

LARGEST_REQUEST = 32 * 2**20

Receive = Callable[[], Awaitable[Mapping[str, Any]]]

_DECODERS: dict[str, Callable[[bytes], Any]] = {
    "gzip": lambda body: gzip.GzipFile(fileobj=io.BytesIO(body)),
    "zstd": lambda body: zstandard.ZstdDecompressor().stream_reader(body, read_across_frames=True),
}


class ClientLeft(ApiError):
    def __init__(self) -> None:
        super().__init__(ErrorKind.INVALID, "The client left before it had sent the whole request.")


def _too_large() -> ApiError:
    return ApiError(ErrorKind.TOO_LARGE, "A request may be at most 32 MiB, after decompression.")


async def read_body(receive: Receive, headers: Mapping[str, str]) -> bytes:
    if int(headers.get("content-length", 0)) > LARGEST_REQUEST:
        raise _too_large()
    parts, size, more = [], 0, True
    while more:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientLeft
        parts.append(message.get("body", b""))
        size, more = size + len(parts[-1]), message.get("more_body", False)
        if size > LARGEST_REQUEST:
            raise _too_large()
    encoding = headers.get("content-encoding", "identity").lower()
    return b"".join(parts) if encoding == "identity" else _decompressed(b"".join(parts), encoding)


def _decompressed(body: bytes, encoding: str) -> bytes:
    if encoding not in _DECODERS:
        raise ApiError(ErrorKind.INVALID, "Content-Encoding must be gzip or zstd.", status=415)
    try:
        reader, parts, size = _DECODERS[encoding](body), [], 0
        while part := reader.read(2**18):
            parts.append(part)
            if (size := size + len(part)) > LARGEST_REQUEST:
                raise _too_large()
    except (OSError, EOFError, zlib.error, zstandard.ZstdError) as error:
        raise ApiError(ErrorKind.INVALID, f"The body is not valid {encoding}: {error}") from None
    return b"".join(parts)
