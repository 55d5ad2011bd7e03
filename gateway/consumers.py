"""The model endpoints."""

import asyncio
import logging

import orjson

from feedback.noticing import notice
from gateway import arms
from gateway.bodies import read_body
from gateway.capturing import Recorder, Tape
from gateway.keyed import Call, KeyedConsumer
from gateway.replies import Reply, send_json
from protocols import listing
from protocols.errors import ApiError, ErrorKind
from protocols.requests import read_request
from protocols.wire import Protocol
from routing.configuration.document import STRATEGIES
from routing.router import Router
from routing.turns import Turn

logger = logging.getLogger(__name__)


def _learn_from(turn: Turn) -> None:
    """A fault here must not cost the client an answer that has been paid for."""
    try:
        notice(turn)
    except Exception:
        logger.exception("Nothing was learned from request %s", turn.id)


class Completions(KeyedConsumer):
    def __init__(self, router: Router, protocol: Protocol, recorder: Recorder) -> None:
        super().__init__(router, "POST", protocol)
        self._recorder = recorder

    async def serve(self, call: Call) -> None:
        turn = Turn(call.client, call.is_remote, call.protocol, self.router.live.runtime)
        tape = Tape(call.headers) if call.client.captured else None
        reply = Reply(turn, call.receive, call.send, tape.answer if tape else None)
        try:
            last = await self.router.serve(turn, self._plan(call, turn, reply, tape), reply.write)
            _learn_from(turn)
            if tape:
                self._recorder.add(turn, tape, last)
                if tape.assignment:
                    await arms.remember(self.router, turn, tape)
            await reply.end(last)
        except asyncio.CancelledError:
            if not reply.abandoned:
                await reply.cut_off()
                raise
        finally:
            reply.stop_watching()

    async def _plan(self, call: Call, turn: Turn, reply: Reply, tape: Tape | None) -> None:
        body = await read_body(call.receive, call.headers)
        if tape:
            tape.request = body
        reply.watch()
        if tape and self.router.live.arms:
            request = await arms.choose(self.router, turn, tape, call.headers)
        else:
            request = read_request(call.protocol, body, call.headers)
        await self.router.plan(turn, request, call.headers)


class TokenCount(KeyedConsumer):
    async def serve(self, call: Call) -> None:
        request = read_request(call.protocol, await read_body(call.receive, call.headers), call.headers)
        await send_json(call.send, 200, orjson.dumps({"input_tokens": request.count_tokens()}), [])


class ModelList(KeyedConsumer):
    async def serve(self, call: Call) -> None:
        usable = [
            offer.name
            for offer in self.router.live.runtime.offers
            if (offer.is_local or not call.client.local_only)
            and (offer.serves_remote_clients or not call.is_remote)
        ]
        names = [*STRATEGIES, *usable]
        wanted = call.scope["path"].removeprefix("/v1/models").strip("/")
        if wanted and wanted not in names:
            raise ApiError(ErrorKind.NOT_FOUND, f"There is no model named {wanted}.")
        await send_json(
            call.send, 200, listing.model_body(wanted) if wanted else listing.models_body(names), []
        )


# OpenAI's clients want /v1 in the base URL and Anthropic's add it, so each is often given the other's.
WITHOUT_V1 = ("/chat/completions", "/responses")


class Unknown(KeyedConsumer):
    async def serve(self, call: Call) -> None:
        path = call.scope["path"]
        message = f"Turnout does not serve {call.scope['method']} {path}."
        if path.startswith(WITHOUT_V1):
            message += " Add /v1 to this client's base URL."
        elif path.startswith("/v1/v1/"):
            message += " Take /v1 off this client's base URL."
        raise ApiError(ErrorKind.NOT_FOUND, message)
