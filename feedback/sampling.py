"""Picks the answers that the judge will grade, and hands them over encrypted."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from random import random
from typing import Any

import orjson
from django.utils import timezone

from core import jobs, journal, secrets
from feedback import rubric
from feedback.models import Grading, WaitingAnswer
from protocols.errors import ApiError
from protocols.requests import ClientRequest
from routing.turns import Turn

JOB = "judge"
KEPT_FOR = timedelta(hours=1)


@dataclass(frozen=True, repr=False)
class Sample:
    request: str
    answer: str
    prompt_hash: str
    model: str
    model_tier: int
    local_only: bool
    remote_client: bool

    def sealed(self) -> str:
        return secrets.encrypt(orjson.dumps(asdict(self)).decode())

    @classmethod
    def unsealed(cls, ciphertext: str) -> "Sample":
        return cls(**orjson.loads(secrets.decrypt(ciphertext)))


def consider(turn: Turn) -> None:
    settings = turn.runtime.config.middleware.judge
    if random() >= settings.sample_rate or not _is_gradable(turn):
        return
    assert turn.request and turn.exchange and turn.offer and turn.decision
    try:
        request = _request_text(turn.request, turn.prompt, settings.max_characters)
        answer = rubric.shortened(turn.exchange.answer().text, settings.max_characters)
    except ApiError:
        # It was passed through to the provider, and holds something that the neutral form does not.
        return
    sample = Sample(
        request=request,
        answer=answer,
        prompt_hash=turn.prompt_hash,
        model=turn.offer.name,
        model_tier=turn.offer.tier,
        local_only=turn.decision.local_only,
        remote_client=turn.remote,
    )
    until = turn.began + KEPT_FOR.total_seconds()
    journal.append(
        "sample", {"id": turn.id, "sealed": sample.sealed(), "until": until, "limit": settings.daily_limit}
    )


def _is_gradable(turn: Turn) -> bool:
    settings, offer, request = turn.runtime.config.middleware.judge, turn.offer, turn.request
    judge = next((other for other in turn.runtime.offers if other.name == settings.model), None)
    if not (judge and offer and request and turn.decision and turn.outcome):
        return False
    return (
        turn.by_router
        and turn.answered
        and turn.outcome.has_text
        and not request.is_tool_result
        # The judge is sent text only, and would mark down an answer about a picture that it cannot see.
        and not request.has_images
        and offer.tier <= settings.max_tier
        and offer is not judge
        and (judge.is_local or not turn.decision.local_only)
        and (judge.serves_remote_clients or not turn.remote)
    )


def _request_text(request: ClientRequest, prompt: str, limit: int) -> str:
    """The prompt, after as much of what led up to it as there is room for."""
    prompt = rubric.shortened(prompt, limit)
    earlier = [f"[{message.role}] {text}" for message in request.messages()[:-1] if (text := message.text)]
    latest = f"\n\n[user] {prompt}"
    room = limit - len(latest)
    return rubric.shortened("\n\n".join(earlier), room) + latest if earlier and room > 100 else prompt


def graded_today() -> int:
    midnight = timezone.now().astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    return Grading.objects.filter(created_at__gte=midnight).count()


@journal.writer("sample")
def _store(rows: list[Mapping[str, Any]]) -> None:
    """Keeps no more text than today's limit leaves use for."""
    room = rows[-1]["limit"] - graded_today() - WaitingAnswer.objects.count()
    rows = rows[: max(0, room)]
    graded = set(Grading.objects.filter(pk__in=[row["id"] for row in rows]).values_list("pk", flat=True))
    waiting = [
        WaitingAnswer(
            id=row["id"], ciphertext=row["sealed"], expires_at=datetime.fromtimestamp(row["until"], UTC)
        )
        for row in rows
        if row["id"] not in graded
    ]
    if WaitingAnswer.objects.bulk_create(waiting, ignore_conflicts=True):
        wake_the_judge()


def wake_the_judge() -> None:
    # The subject makes it the only such job, so answers are graded one at a time across all workers.
    with suppress(jobs.AlreadyRunning):
        jobs.start(JOB, "(judge)", subject="waiting answers")
