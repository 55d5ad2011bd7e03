"""What followed a change: feedback on the decisions it touches, and how many it routed differently.

Both sides cover `FeedbackDays`. A small log is counted when someone looks, a large one by a job.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from functools import partial

from django.db.models.functions import Left
from django.utils import timezone

from evaluation.privacy import opening_of
from feedback import queries
from feedback.models import Kind as FeedbackKind
from routing.activity import first_id_at
from routing.classification.decision import Reason
from routing.configuration import renaming
from routing.configuration.document import Configuration
from routing.models import Activity
from routing.redaction import PREVIEW_LENGTH
from tuning.marks import Scored, marks, threshold_steps
from tuning.models import Change
from tuning.setting import Kind

JOB = "tuning.effects"
COUNTED_ON_SIGHT = 3000
_TIME_DIGITS = 14


@dataclass(frozen=True)
class Effect:
    decisions_before: int
    with_feedback_before: int
    decisions_after: int
    with_feedback_after: int
    routed_differently: int
    """For an utterance, only its own prompt is counted; for a model, the plain matches that it served."""

    @property
    def share_before(self) -> float | None:
        return self.with_feedback_before / self.decisions_before if self.decisions_before else None

    @property
    def share_after(self) -> float | None:
        return self.with_feedback_after / self.decisions_after if self.decisions_after else None


def effects(changes: Sequence[Change], config: Configuration) -> dict[int, Effect]:
    found = {change.pk: Effect(**change.counted) for change in changes if change.counted}
    if moving := _still_moving(changes, config):
        log = Activity.objects.filter(id__gte=first_id_at(_earliest(moving, config))).order_by("id")
        if not log.values("id")[COUNTED_ON_SIGHT : COUNTED_ON_SIGHT + 1]:
            found |= _count(moving, config)
    return found


def due(config: Configuration) -> list[Change]:
    return _still_moving(list(Change.objects.exclude(applied_at=None)), config)


def recount(config: Configuration) -> int:
    changes = due(config)
    for number, effect in (_count(changes, config) if changes else {}).items():
        Change.objects.filter(pk=number).update(counted=asdict(effect))
    return len(changes)


def _span(change: Change, config: Configuration) -> tuple[datetime, datetime, datetime]:
    made, window = change.applied_at or change.created_at, timedelta(days=config.tuning.feedback_days)
    return made - window, made, min(made + window, change.ended_at or made + window)


def _still_moving(changes: Sequence[Change], config: Configuration) -> list[Change]:
    yesterday = timezone.now() - timedelta(days=1)
    return [c for c in changes if c.applied_at and (not c.counted or _span(c, config)[2] > yesterday)]


def _earliest(changes: Sequence[Change], config: Configuration) -> datetime:
    return min(_span(change, config)[0] for change in changes)


def _moment(entry_id: str) -> int:
    return int(entry_id[:_TIME_DIGITS], 16)


def _count(changes: Sequence[Change], config: Configuration) -> dict[int, Effect]:
    # When each decision was made, under the route it matched or came closest to, and under "" for all.
    made, unhappy = defaultdict[str, list[int]](list), defaultdict[str, list[int]](list)
    served: dict[tuple[str, str, str], list[int]] = {_outcome(change): [] for change in changes}
    since = _earliest(changes, config)
    routes = _names_now("Route", {route.name for route in config.routes}, since)
    models = _names_now("Model", {model.name for model in config.models}, since)

    def read() -> Iterator[Scored]:
        entries = queries.decisions(since).order_by("id")
        rows = entries.values_list(
            *("id", "config_version", "route", "details__scores__0__0", "similarity", "reason", "model"),
            Left("preview", PREVIEW_LENGTH),
            queries.drew_feedback(FeedbackKind.values),
        )
        for entry_id, version, route, closest, score, reason, model, text, drew in rows.iterator(5000):
            route, model = routes.get(route, route), models.get(model, model)
            moment, near = _moment(entry_id), route or str(routes.get(closest, closest) or "")
            for name in {"", near}:
                made[name].append(moment)
                if drew:
                    unhappy[name].append(moment)
            served.get((Kind.UTTERANCE, route, text.strip()), []).append(moment)
            if reason == Reason.SEMANTIC_MATCH:
                served.get((Kind.MODEL, route, model), []).append(moment)
            if score is not None:
                yield Scored(entry_id, version, near, bool(route), score)

    crossed = defaultdict[int, list[int]](list)
    for mark in marks(read(), threshold_steps()):
        crossed[mark.step.pk].append(_moment(mark.decision.id))

    found = {}
    for change in changes:
        start, middle, end = (_moment(first_id_at(moment)) for moment in _span(change, config))
        before, after = partial(_between, start, middle), partial(_between, middle, end)
        turns, remarked = made[change.route], unhappy[change.route]
        moved = sorted(crossed[change.pk]) if change.kind == Kind.THRESHOLD else served[_outcome(change)]
        found[change.pk] = Effect(
            before(turns), before(remarked), after(turns), after(remarked), after(moved)
        )
    return found


def _names_now(scope: str, in_use: set[str], since: datetime) -> dict[str, str]:
    former = renaming.former_names(scope, since)
    return {old: name for name in in_use for old in former.get(name, set()) - in_use}


def _outcome(change: Change) -> tuple[str, str, str]:
    return change.kind, change.route, opening_of(change.new) if change.kind == Kind.UTTERANCE else change.new


def _between(start: int, end: int, moments: Sequence[int]) -> int:
    return bisect_left(moments, end) - bisect_left(moments, start)
