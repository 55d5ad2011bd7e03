"""What an application with a captured key sends besides model requests: outcomes and traces."""

from collections.abc import Callable
from typing import TypeVar

import orjson
from channels.db import database_sync_to_async

from core.errors import Refused
from gateway.bodies import read_body
from gateway.keyed import Call, KeyedConsumer
from gateway.replies import send_json
from graders.capture import outcomes, spans
from graders.importing.fields import LONGEST_ID
from protocols.errors import ApiError, ErrorKind, invalid
from protocols.shapes import need, read_object
from routing.steering import Captured

T = TypeVar("T")

_JSON, _PROTOBUF = "application/json", "application/x-protobuf"


def _captured(call: Call) -> Captured:
    if not call.client.captured:
        message = (
            "This key is not captured for any agent. An admin can start that on the agent's Capture tab."
        )
        raise ApiError(ErrorKind.PERMISSION, message)
    return call.client.captured


async def _off_the_loop(work: Callable[[], T]) -> T:
    try:
        return await database_sync_to_async(work, thread_sensitive=False)()
    except Refused as error:
        raise ApiError(ErrorKind.INVALID, str(error), status=error.status) from None


class Outcomes(KeyedConsumer):
    async def serve(self, call: Call) -> None:
        agent = _captured(call).agent
        body = read_object(await read_body(call.receive, call.headers))
        reference, reported = need(body, "conversation", str).strip(), need(body, "outcomes", dict)
        if not (0 < len(reference) <= LONGEST_ID and reference.isprintable()):
            raise invalid(
                "conversation", "must be a conversation's name, or the X-Prompt-Route-Id of a reply"
            )
        stored = await _off_the_loop(lambda: outcomes.report(agent, call.client.name, reference, reported))
        reply = {"conversation": reference, "stored": stored}
        await send_json(call.send, 200 if stored else 202, orjson.dumps(reply), [])


class Traces(KeyedConsumer):
    """OTLP over HTTP."""

    async def serve(self, call: Call) -> None:
        captured = _captured(call)
        kind = call.headers.get("content-type", "").partition(";")[0].strip().lower()
        if kind not in (_JSON, _PROTOBUF):
            raise ApiError(ErrorKind.INVALID, f"Content-Type must be {_PROTOBUF} or {_JSON}.", status=415)
        body = await read_body(call.receive, call.headers)
        reply = await _off_the_loop(lambda: spans.receive(call.client, captured, body, is_json=kind == _JSON))
        headers = [(b"content-type", kind.encode()), (b"content-length", b"%d" % len(reply))]
        await call.send({"type": "http.response.start", "status": 200, "headers": headers})
        await call.send({"type": "http.response.body", "body": reply})
