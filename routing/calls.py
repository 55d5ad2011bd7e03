"""How Turnout's own parts (the judge, graders, grouping) call a model: through the gateway's dispatch.

async with ModelCaller("(judge)") as caller:
    answer = await caller.ask("small", {"messages": [...], "max_tokens": 200}, local_only=False)
"""

from dataclasses import dataclass
from typing import Any, Self

import orjson

from protocols.errors import ApiError, ErrorKind
from protocols.exchange import Outcome
from protocols.requests import read_request
from protocols.wire import Protocol
from routing import selection
from routing.classification.decision import Decision, Reason
from routing.router import Router
from routing.turns import Client, Turn


@dataclass(frozen=True)
class Answer:
    text: str
    outcome: Outcome
    cost: float


class ModelCaller:
    """Its calls are recorded under `name`, as both client and route. `ask` may run many times at once."""

    def __init__(self, name: str) -> None:
        self._client = Client(name)
        self.router = Router(classifies=False)

    async def __aenter__(self) -> Self:
        await self.router.__aenter__()
        return self

    async def __aexit__(self, *failure: object) -> None:
        await self.router.__aexit__(*failure)

    async def ask(
        self, model: str, body: dict[str, Any], *, local_only: bool, remote_client: bool = False
    ) -> Answer:
        """Sends a Chat Completions body to exactly that catalog model, in the model's own protocol.

        Raises `ApiError`; its kind is PERMISSION when privacy or AllowRemoteClients forbids the call.
        """
        turn = Turn(self._client, remote_client, Protocol.CHAT, self.router.live.runtime)
        reply = await self.router.serve(turn, self._plan(turn, model, body, local_only), _never_written)
        if turn.error:
            raise turn.error
        assert turn.outcome
        choices = orjson.loads(reply).get("choices") or [{}]
        text = (choices[0].get("message") or {}).get("content")
        return Answer(text if isinstance(text, str) else "", turn.outcome, turn.cost)

    async def _plan(self, turn: Turn, model: str, body: dict[str, Any], local_only: bool) -> None:
        turn.request = request = read_request(
            Protocol.CHAT, orjson.dumps(body | {"model": model, "stream": False}), {}
        )
        local_only = local_only or bool(self.router.marks.quoted_in(request.texts()))
        turn.decision = Decision(
            turn.runtime.tier_of(model), self._client.name, Reason.MODEL_OVERRIDE, local_only
        )
        need = selection.Need(turn.decision.tier, named=model, remote_client=turn.remote)
        turn.ranking = selection.rank(turn.runtime.offers, need, selection.Conditions())
        if local_only and not turn.ranking.candidates[0].is_local:
            raise ApiError(ErrorKind.PERMISSION, f"The text is local-only, and {model} is not a local model.")


async def _never_written(_: bytes) -> None:
    raise AssertionError("These calls are not streamed.")
