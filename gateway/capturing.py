"""Hands the turns of captured keys to the worker, as the bytes that passed."""

import asyncio
from collections.abc import Mapping
from time import time
from typing import Any, Self

from core.background import repeat
from core.errors import Invalid
from graders.capture import batches
from graders.capture.batches import Recorded
from graders.capture.labels import checked_metadata, checked_name
from protocols.errors import ApiError, ErrorKind
from routing.conversations import NAME_HEADER as NAME
from routing.router import REFRESH_SECONDS
from routing.turns import Turn

METADATA = "x-turnout-metadata"


def _labels(headers: Mapping[str, str]) -> tuple[str, dict[str, Any]]:
    name, metadata = headers.get(NAME), headers.get(METADATA)
    try:
        return (
            checked_name(name.encode("latin-1").decode(errors="replace"), NAME) if name else "",
            checked_metadata(metadata.encode("latin-1"), METADATA) if metadata else {},
        )
    except Invalid as error:
        raise ApiError(ErrorKind.INVALID, f"The header {error}.") from None


class Tape:
    """What one request and its answer consisted of. Raises `ApiError` for a header that cannot be stored."""

    __slots__ = ("answer", "assignment", "metadata", "name", "request")

    def __init__(self, headers: Mapping[str, str]) -> None:
        self.request, self.assignment = b"", ""
        self.name, self.metadata = _labels(headers)
        self.answer: list[bytes] = []


class Recorder:
    """Use it with `async with`. Turns wait in memory for a moment, to be compressed and encrypted together."""

    def __init__(self) -> None:
        self._waiting: list[Recorded] = []

    async def __aenter__(self) -> Self:
        self._loop = asyncio.create_task(repeat(self._hand_over, REFRESH_SECONDS))
        return self

    async def __aexit__(self, *_: object) -> None:
        self._loop.cancel()
        await self._hand_over()

    async def _hand_over(self) -> None:
        records, self._waiting = self._waiting, []
        if records:
            await asyncio.to_thread(batches.append, records)

    def add(self, turn: Turn, tape: Tape, last: bytes) -> None:
        captured, request, decision, offer = turn.client.captured, turn.request, turn.decision, turn.offer
        if not (captured and request and decision and offer and turn.answered) or turn.choice.housekeeping:
            return
        self._waiting.append(
            Recorded(
                id=turn.id,
                ended=time(),
                agent=captured.agent,
                idle_seconds=captured.idle_seconds,
                client=turn.client.name,
                name=tape.name,
                session=turn.session,
                assignment=tape.assignment,
                response_id=turn.outcome.response_id if turn.outcome else "",
                metadata=tape.metadata,
                local_only=decision.local_only,
                config_version=turn.runtime.version,
                route=decision.route or "",
                model=offer.name,
                cost=turn.cost,
                form=turn.protocol,
                streamed=request.stream,
                request=tape.request,
                answer=b"".join([*tape.answer, last]),
            )
        )
