"""Django stores a whole request body before any middleware runs, so the upload limit wraps it from outside."""

from typing import Any

import orjson

from core.uploads import MOST_UPLOAD_BYTES, TOO_LARGE


class BodyLimit:
    def __init__(self, application: Any) -> None:
        self.application = application

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        declared = dict(scope["headers"]).get(b"content-length", b"")
        if declared.isdigit() and int(declared) > MOST_UPLOAD_BYTES:
            await _refuse(send)
            return
        received = 0

        async def receive_within_limit() -> dict[str, Any]:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received <= MOST_UPLOAD_BYTES:
                return message
            await _refuse(send)
            return {"type": "http.disconnect"}

        await self.application(scope, receive_within_limit, send)


async def _refuse(send: Any) -> None:
    await send(
        {"type": "http.response.start", "status": 413, "headers": [(b"content-type", b"application/json")]}
    )
    await send({"type": "http.response.body", "body": orjson.dumps({"error": TOO_LARGE, "fields": {}})})
