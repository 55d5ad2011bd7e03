"""What the pages and the API show of tuning."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from core import jobs
from core.models import Job
from evaluation import sets
from evaluation.privacy import opening_of
from routing import activity
from routing.configuration import versions
from tuning import effects, runs, standstill
from tuning.effects import Effect
from tuning.models import Change, Learning, Trial
from tuning.setting import Kind

State = Change.State


@dataclass(frozen=True)
class Totals:
    this_week: int
    suggestions: int
    trials: int
    applied: int


@dataclass(frozen=True)
class Status:
    mode: str
    paused: bool
    standstill: str | None
    last_run: datetime | None
    next_run: datetime | None
    last_result: str | None
    job: Job | None
    totals: Totals

    @property
    def running(self) -> bool:
        return self.job is not None and self.job.state in Job.UNFINISHED


@dataclass(frozen=True)
class Shown:
    change: Change
    effect: Effect | None
    trial: Trial | None


def totals() -> Totals:
    applied, week = Q(state=State.APPLIED), Q(applied_at__gte=timezone.now() - timedelta(days=7))
    return Totals(
        **Change.objects.aggregate(
            this_week=Count("pk", filter=applied & week),
            suggestions=Count("pk", filter=Q(state=State.SUGGESTED)),
            trials=Count("pk", filter=Q(kind=Kind.MODEL, state__in=Change.OPEN)),
            applied=Count("pk", filter=applied),
        )
    )


def status() -> Status:
    config, learning, job = versions.current().config, Learning.get(), jobs.latest(runs.JOB, runs.SUBJECT)
    failed = job is not None and job.state == Job.State.FAILED
    return Status(
        mode=config.tuning.mode,
        paused=learning.paused,
        standstill=standstill.reason(config),
        last_run=learning.last_run_at,
        next_run=runs.next_run(config),
        last_result="The last run failed and changed nothing." if failed else learning.last_result or None,
        job=job,
        totals=totals(),
    )


def changes() -> QuerySet[Change]:
    return Change.objects.select_related("trial").order_by("-id")


def shown(found: Iterable[Change], *, to_admin: bool) -> list[Shown]:
    activity.catch_up()
    listed = list(found)
    counted = effects.effects(listed, versions.current().config)
    hide_local_only(listed, to_admin=to_admin)
    return [Shown(change, counted.get(change.pk), getattr(change, "trial", None)) for change in listed]


def hide_local_only(listed: list[Change], *, to_admin: bool) -> None:
    """In these copies only. A prompt may have been labelled local-only since the last run, which hides it for good."""
    unapplied = [one for one in listed if one.kind == Kind.UTTERANCE and not (one.version or to_admin)]
    quoted = {text for one in listed for text in one.examples} | {opening_of(one.new) for one in unapplied}
    private = sets.local_only_among(quoted)
    for change in listed:
        change.examples = [text for text in change.examples if text not in private]
    for change in unapplied:
        if opening_of(change.new) in private:
            change.new = "(a local-only prompt)"
