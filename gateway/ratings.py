"""`POST /v1/feedback`: an application's thumbs up or down on one of its own requests."""

import asyncio

import orjson
from channels.db import database_sync_to_async

from core.errors import NotFound
from feedback import recording
from gateway.bodies import read_body
from gateway.keyed import Call, KeyedConsumer
from gateway.replies import send_json
from protocols.errors import ApiError, ErrorKind, invalid
from protocols.shapes import need, read_object
from routing import activity, searching

# A request that another process answered is stored within a fraction of a second.
_PAUSES = (0.3, 0.7, 1)


class Ratings(KeyedConsumer):
    async def serve(self, call: Call) -> None:
        body = read_object(await read_body(call.receive, call.headers))
        request_id, rating = need(body, "id", str), need(body, "rating", str)
        if not searching.ID.fullmatch(request_id):
            raise invalid("id", "must be the X-Prompt-Route-Id of a reply")
        if rating not in ("up", "down"):
            raise invalid("rating", 'must be "up" or "down"')
        counted = await _rate_once_stored(call.client.name, request_id, rating == "up")
        reply = {"id": request_id, "rating": rating, "counted": counted}
        await send_json(call.send, 200, orjson.dumps(reply), [])


async def _rate_once_stored(client: str, request_id: str, is_up: bool) -> bool:
    def rate() -> bool:
        activity.catch_up()
        return recording.rate(client, request_id, is_up=is_up)

    pauses = iter(_PAUSES)
    while True:
        try:
            return await database_sync_to_async(rate, thread_sensitive=False)()
        except NotFound as error:
            if not (pause := next(pauses, None)):
                raise ApiError(ErrorKind.NOT_FOUND, str(error)) from None
            await asyncio.sleep(pause)
