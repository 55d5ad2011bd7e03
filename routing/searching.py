"""Finds activity entries, newest first, in a time that does not grow with the log.

A single filter is read from its index. For several, or for text, one page looks at no more than `REACH`
entries of the narrowest filter, and says where the next page goes on.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Case, Q, QuerySet, When

from routing.activity import first_id_at
from routing.models import Activity

REACH = 25_000
FLAGS = {"local_only": "Local-only", "degraded": "Degraded", "trial": "Trial", "sticky": "Sticky"}


@dataclass(frozen=True)
class Search:
    """None means any. An empty route or model finds the entries that have none."""

    route: str | None = None
    model: str | None = None
    client: str | None = None
    reason: str | None = None
    tier: int | None = None
    conversation: str | None = None
    outcome: str | None = None
    flag: str | None = None
    text: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    # From the layers above; each must be answerable from an index.
    also: Sequence[Q] = ()

    def _indexed(self) -> list[Q]:
        names = ("route", "model", "client", "reason", "tier", "conversation")
        conditions = [Q(**{name: value}) for name in names if (value := getattr(self, name)) is not None]
        if self.flag:
            conditions.append(Q(**{self.flag: True}))
        if self.outcome and self.outcome != Activity.Outcome.ANSWERED:
            # SQLite uses a partial index only when the query repeats its condition.
            conditions.append(Q(outcome=self.outcome) & ~Q(outcome=Activity.Outcome.ANSWERED.value))
        return [*conditions, *self.also]

    def _unindexed(self) -> list[Q]:
        answered = [Q(outcome=self.outcome)] if self.outcome == Activity.Outcome.ANSWERED else []
        return answered + ([Q(preview__icontains=self.text) | Q(id=self.text)] if self.text else [])

    def _in_period(self) -> QuerySet[Activity]:
        entries = Activity.objects.order_by("-id")
        if self.since:
            entries = entries.filter(id__gte=first_id_at(self.since))
        return entries.filter(id__lt=first_id_at(self.until)) if self.until else entries

    def among(self, ids: Sequence[str]) -> list[Activity]:
        entries = self._in_period().filter(id__in=ids)
        return list(_checked(entries, self._indexed() + self._unindexed()))

    def page(self, size: int, before: str | None = None, reach: int = REACH) -> "Page":
        entries = self._in_period().filter(id__lt=before) if before else self._in_period()
        indexed, unindexed, horizon = self._indexed() or [Q()], self._unindexed(), ""
        leading = indexed[0]
        if unindexed or len(indexed) > 1:
            horizons = [
                entries.filter(condition).values_list("id", flat=True)[reach - 1 : reach].first() or ""
                for condition in indexed
            ]
            horizon = min(horizons)
            leading = indexed[horizons.index(horizon)]
        others = [condition for condition in indexed if condition is not leading] + unindexed
        found = list(_checked(entries.filter(leading, id__gte=horizon), others)[: size + 1])
        if len(found) > size:
            return Page(found[:size], found[size - 1].id)
        return Page(found, horizon or None, stopped_early=bool(horizon))


@dataclass(frozen=True)
class Page:
    entries: list[Activity]
    # The `before` of the next page.
    next: str | None
    stopped_early: bool = False


def _checked(entries: QuerySet[Activity], conditions: Sequence[Q]) -> QuerySet[Activity]:
    """Inside CASE, the conditions cannot tempt the database into an index that reaches further."""
    if not any(conditions):
        return entries
    return entries.alias(wanted=Case(When(Q(*filter(None, conditions)), then=1), default=0)).filter(wanted=1)
