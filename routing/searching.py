"""Finds activity entries, newest first, in a time that does not grow with the log.

A single filter is read from its index. For several, or for text, one page looks at no more than `REACH`
entries of the narrowest filter, and says where the next page goes on.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Case, Q, QuerySet, When
from django.db.models.functions import Left
from django.db.models.lookups import IContains, IRegex

from core.errors import Invalid, NotFound
from routing.activity import first_id_at
from routing.models import Activity
from routing.redaction import PREVIEW_LENGTH, preview
from routing.usage import DIMENSIONS, columns

ID = re.compile(r"[0-9a-f]{32}")
REACH = 10_000
FLAGS = ("local-only", "degraded", "trial", "sticky")


@dataclass(frozen=True)
class Search:
    """None means any."""

    route: str | None = None
    model: str | None = None
    key: str | None = None
    reason: str | None = None
    tier: int | None = None
    conversation: str | None = None
    outcome: str | None = None
    flag: str | None = None
    # Text in the start of the prompt, or an entry's id.
    q: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    # From the layers above; each must be answerable from an index.
    also: Sequence[Q] = ()

    def _indexed(self) -> list[Q]:
        equal = columns({name: getattr(self, name) for name in DIMENSIONS})
        equal |= {
            name: value for name in ("reason", "tier", "conversation") if (value := getattr(self, name))
        }
        conditions = [Q(**{name: value}) for name, value in equal.items()]
        if self.flag:
            conditions.append(Q(**{self.flag.replace("-", "_"): True}))
        if self.outcome and self.outcome != Activity.Outcome.ANSWERED:
            # SQLite uses a partial index only when the query repeats its condition.
            conditions.append(Q(outcome=self.outcome) & ~Q(outcome=Activity.Outcome.ANSWERED.value))
        if self.q and ID.fullmatch(self.q):
            conditions.append(Q(id=self.q))
        return [*conditions, *self.also]

    def _unindexed(self) -> list[Q]:
        answered = [Q(outcome=self.outcome)] if self.outcome == Activity.Outcome.ANSWERED else []
        if not self.q or ID.fullmatch(self.q):
            return answered
        start = Left("preview", PREVIEW_LENGTH)
        # SQLite's LIKE is quicker, but ignores the case of ASCII letters only.
        found = IContains(start, self.q) if self.q.isascii() else IRegex(start, re.escape(self.q))
        return [*answered, Q(found)]

    def _in_period(self) -> QuerySet[Activity]:
        entries = Activity.objects.order_by("-id")
        if self.since:
            entries = entries.filter(id__gte=first_id_at(self.since))
        return entries.filter(id__lt=first_id_at(self.until)) if self.until else entries

    def page(self, size: int, before: str | None = None, reach: int = REACH) -> "Page":
        if before and not ID.fullmatch(before):
            raise Invalid({"cursor": "This is not a position in the list. Start again from the first page."})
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
        shown = [one for one in found[:size] if self._shows_the_text(one)]
        if len(found) > size:
            return Page(shown, found[size - 1].id)
        return Page(shown, horizon or None, stopped_early=bool(horizon))

    def _shows_the_text(self, found: Activity) -> bool:
        """A match inside a masked credential would confirm a guess at it."""
        return not self.q or self.q == found.id or self.q.lower() in short_preview(found).lower()


@dataclass(frozen=True)
class Page:
    entries: list[Activity]
    # The `before` of the next page.
    next_cursor: str | None
    stopped_early: bool = False


def _checked(entries: QuerySet[Activity], conditions: Sequence[Q]) -> QuerySet[Activity]:
    """Inside CASE, the conditions cannot tempt the database into an index that reaches further."""
    if not any(conditions):
        return entries
    return entries.alias(wanted=Case(When(Q(*filter(None, conditions)), then=1), default=0)).filter(wanted=1)


def entry(entry_id: str) -> Activity:
    if found := ID.fullmatch(entry_id) and Activity.objects.filter(id=entry_id).first():
        return found
    raise NotFound("There is no activity entry with that id.")


def short_preview(found: Activity) -> str:
    """What every member may read. Under `StorePrompts: On` the stored text is a transcript, and is not masked."""
    return preview(found.preview, "Redacted").text
