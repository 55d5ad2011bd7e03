"""Deleting what is older than the configuration's Retention settings allow. Usage totals always stay."""

import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from core import jobs
from core.models import Job
from feedback.models import Feedback, Grading, Rating
from routing.activity import first_id_at
from routing.configuration import versions
from routing.configuration.document import RetentionSettings
from routing.models import Activity, EmbeddedText
from tuning.models import Change

_BATCH = 1000
# SQLite has one writer at a time, and the others only poll for their turn.
_PAUSE_SECONDS = 0.1


def expired(kept: RetentionSettings, now: datetime) -> Iterator[tuple[str, QuerySet[Any]]]:
    """Rows that point at an entry come before it."""
    if kept.activity_days:
        first_kept = first_id_at(now - timedelta(days=kept.activity_days))
        # A decision is never newer than the turns that count against it.
        yield "feedback", Feedback.objects.filter(decision__lt=first_kept)
        yield "ratings", Rating.objects.filter(activity__lt=first_kept)
        # The judge's daily limit counts today's.
        earlier = Grading.objects.filter(created_at__lt=now - timedelta(days=1))
        yield "gradings", earlier.filter(activity__lt=first_kept)
        yield "activity", Activity.objects.filter(id__lt=first_kept).order_by("id")
    if kept.job_days:
        # Pages show the last run of each thing, however long ago it was.
        later = Job.objects.filter(
            kind=OuterRef("kind"), subject=OuterRef("subject"), created_at__gt=OuterRef("created_at")
        )
        yield "jobs", Job.objects.filter(Exists(later), finished_at__lt=now - timedelta(days=kept.job_days))
    if kept.vector_days:
        yield "vectors", EmbeddedText.objects.filter(used_on__lt=now.date() - timedelta(kept.vector_days))


def is_due() -> bool:
    return _quoting_changes().exists() or any(rows.exists() for _, rows in _expired_now())


def prune(run: jobs.Run) -> dict[str, int]:
    """Reads the settings again for each batch, so that correcting a mistyped one stops the deleting."""
    deleted: dict[str, int] = run.checkpoint or {}
    while batch := _next_batch():
        name, rows = batch
        deleted[name] = deleted.get(name, 0) + rows.only("pk").delete()[0]
        run.progress(done := sum(deleted.values()), done, checkpoint=deleted)
        time.sleep(_PAUSE_SECONDS)
    _quoting_changes().update(examples=[])
    return deleted


def _quoting_changes() -> QuerySet[Change]:
    """Those so old that the activity which their examples came from is gone."""
    days = versions.current().config.retention.activity_days
    old = Change.objects.filter(created_at__lt=timezone.now() - timedelta(days=days))
    return old.exclude(examples=[]) if days else old.none()


def _expired_now() -> Iterator[tuple[str, QuerySet[Any]]]:
    return expired(versions.current().config.retention, timezone.now())


def _next_batch() -> tuple[str, QuerySet[Any]] | None:
    for name, rows in _expired_now():
        if ids := list(rows.values_list("pk", flat=True)[:_BATCH]):
            return name, rows.model.objects.filter(pk__in=ids)
    return None
