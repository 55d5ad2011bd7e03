"""Grades the waiting answers, one at a time, in a worker."""

import asyncio

from django.db import transaction
from django.utils import timezone

from core import jobs
from core.errors import Refused
from feedback import recording, rubric
from feedback.models import Grading, Kind, WaitingAnswer
from feedback.sampling import Sample, graded_today
from protocols.errors import ApiError, ErrorKind
from routing.calls import ModelCaller
from routing.configuration import versions
from routing.configuration.document import Configuration
from routing.redaction import preview

CLIENT = "(judge)"
_NOTE_LENGTH = 300


def forget_expired() -> None:
    WaitingAnswer.objects.filter(expires_at__lte=timezone.now()).delete()


def grade_waiting(run: jobs.Run) -> int:
    """Returns how many answers it put to the judge."""
    done = 0
    while True:
        config = versions.current().config
        with transaction.atomic():
            # A worker whose job was taken over stops here, so two never count toward the limit at once.
            run.progress(done, done + WaitingAnswer.objects.count())
            taken = _take_next(config)
        if not taken:
            return done
        _grade(*taken, config)
        done += 1


def _take_next(config: Configuration) -> tuple[Grading, Sample] | None:
    """The text is deleted and the call is counted before it is made, so a killed worker repeats neither."""
    settings = config.middleware.judge
    forget_expired()
    if not (settings.enabled and settings.model) or graded_today() >= settings.daily_limit:
        WaitingAnswer.objects.all().delete()
        return None
    while waiting := WaitingAnswer.objects.order_by("id").first():
        activity_id = waiting.id
        waiting.delete()
        try:
            sample = Sample.unsealed(waiting.ciphertext)
        except Refused:
            continue
        if sample.model == settings.model:
            continue
        grading, is_new = Grading.objects.get_or_create(
            activity_id=activity_id,
            defaults={
                "judge": settings.model,
                "model": sample.model,
                "model_tier": sample.model_tier,
                "prompt_hash": sample.prompt_hash,
            },
        )
        if is_new:
            return grading, sample
    return None


def _grade(grading: Grading, sample: Sample, config: Configuration) -> None:
    try:
        verdict = rubric.read_verdict(asyncio.run(_ask(grading.judge, sample)))
        grading.note = "The judge's reply held no readable grade."
    except ApiError as error:
        if error.kind is ErrorKind.OVER_BUDGET:
            # No call was made, so none is counted.
            grading.delete()
            return
        verdict, grading.note = None, f"The call to the judge failed with status {error.status}."
    if verdict:
        grading.grade, grading.is_low = verdict.grade, verdict.grade <= config.middleware.judge.failing_grade
        # It may quote the conversation, and every member reads it, so `On` keeps no more than `Redacted`.
        is_kept = config.state.store_prompts != "Off"
        grading.note = preview(verdict.reason, "Redacted", _NOTE_LENGTH).text if is_kept else ""
    with transaction.atomic():
        grading.save()
        if grading.is_low:
            recording.record(grading.pk, Kind.GRADED_LOW, f"The judge graded it {grading.grade}/5.")


async def _ask(judge: str, sample: Sample) -> str:
    async with ModelCaller(CLIENT) as caller:
        answer = await caller.ask(
            judge,
            rubric.question(sample.request, sample.answer),
            local_only=sample.local_only,
            remote_client=sample.remote_client,
        )
    return answer.text
