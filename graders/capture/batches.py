"""The queue from the gateway to the worker. Nothing in it is masked yet, so it is encrypted."""

import io
import uuid
from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson
import zstandard

from core import journal, secrets
from graders.models import CaptureBatch

# The forms of a span's messages, which are neutral already. An agent's span sums up the calls made inside it.
SPAN, AGENT_SPAN = "span", "agentSpan"


class Recorded(NamedTuple):
    """A request and its answer. `form` is the client's protocol, `SPAN` or `AGENT_SPAN`."""

    id: str
    ended: float
    agent: int
    idle_seconds: int
    client: str
    name: str
    session: str
    assignment: str
    # The id under which a Responses provider keeps the answer.
    response_id: str
    metadata: dict[str, Any]
    local_only: bool
    config_version: int | None
    route: str
    model: str
    cost: float | None
    form: str
    streamed: bool
    request: bytes
    answer: bytes


def _sealed(records: Sequence[Recorded]) -> tuple[str, str]:
    """Compressed as one, since each of a conversation's requests repeats the one before."""
    index = [(*record[:-2], len(record.request), len(record.answer)) for record in records]
    parts = [orjson.dumps(index), b"\n", *(body for record in records for body in record[-2:])]
    return uuid.uuid4().hex, secrets.encrypt_bytes(zstandard.compress(b"".join(parts), 1))


def append(records: Sequence[Recorded]) -> None:
    """Through the journal, so it needs no database."""
    journal.append("capture", _sealed(records))


def store(records: Sequence[Recorded]) -> None:
    _store([_sealed(records)])


@journal.writer("capture")
def _store(rows: list[Any]) -> None:
    batches = [CaptureBatch(id=id, ciphertext=ciphertext) for id, ciphertext in rows]
    CaptureBatch.objects.bulk_create(batches, ignore_conflicts=True)


def opened(batch: CaptureBatch) -> list[Recorded]:
    data = io.BytesIO(zstandard.decompress(secrets.decrypt_bytes(batch.ciphertext)))
    return [
        Recorded._make([*facts, data.read(request), data.read(answer)])
        for *facts, request, answer in orjson.loads(data.readline())
    ]
