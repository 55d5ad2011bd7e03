"""The bare relay: a Channels consumer and aiohttp, and nothing else. It is the ceiling for this stack."""

import os
from functools import cache
from typing import Any

import aiohttp
from channels.consumer import AsyncConsumer

UPSTREAM = os.environ["STUB_URL"] + "/chat/completions"


@cache
def _session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0), headers={"Content-Type": "application/json"}
    )


class Relay(AsyncConsumer):
    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        parts, more = [], True
        while more:
            message = await receive()
            parts.append(message.get("body", b""))
            more = message.get("more_body", False)
        async with _session().post(UPSTREAM, data=b"".join(parts)) as reply:
            headers = [(b"content-type", reply.content_type.encode())]
            if reply.content_length is not None:
                headers.append((b"content-length", b"%d" % reply.content_length))
            await send({"type": "http.response.start", "status": reply.status, "headers": headers})
            async for chunk in reply.content.iter_any():
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
            await send({"type": "http.response.body"})


application = Relay.as_asgi()
