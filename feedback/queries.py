"""What feedback says: labels for tuning, shares for reports, and the marks on activity entries."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from feedback.models import Feedback, Grading, Kind, Rating
from routing.activity import first_id_at
from routing.classification.decision import Reason
from routing.models import Activity, UsageTotal
from routing.searching import Search
from routing.usage import Period, Selection, Usage, public_name

# Choosing another model says what the person wanted, not that this one failed.
FAILURES = [kind for kind in Kind if kind is not Kind.OVERRIDDEN]
# The answered turns that the router decided, without the tool-result turns that followed them.
DECIDED = Q(by_router=True, task="", outcome=Activity.Outcome.ANSWERED)


@dataclass(frozen=True)
class Label:
    """A prompt needs at least `tier`. Any higher tier meets that too."""

    prompt: str
    tier: int
    weight: float
    kinds: frozenset[str]
    local_only: bool
    # How many decisions on this prompt drew feedback, and when the latest did.
    decisions: int
    at: datetime


def labels(since: datetime, *, feedback_weight: float, judge_weight: float) -> list[Label]:
    """One label for each prompt that drew feedback and is stored whole.

    The judge's weight applies to a prompt that only the judge labelled; at 0, its labels are ignored. A turn that
    the conversation's floor decided is left out, since its own words did not choose its tier.
    """
    items = Feedback.objects.filter(
        decision_id__gte=first_id_at(since),
        decision__preview_cut=False,
        decision__preview_masked=False,
        decision__task="",
    ).exclude(Q(decision__preview="") | Q(decision__reason=Reason.CONVERSATION_FLOOR))
    if not judge_weight:
        items = items.exclude(kind=Kind.GRADED_LOW)
    columns = ("decision_id", "decision__local_only", "kind", "needed_tier", "weight", "created_at")
    by_prompt = defaultdict(list)
    for prompt, *item in items.order_by("decision_id").values_list("decision__preview", *columns):
        by_prompt[prompt].append(item)

    found = []
    for prompt, rows in by_prompt.items():
        decisions, local_only, kinds, tiers, weights, times = zip(*rows, strict=True)
        usual = judge_weight if set(kinds) == {Kind.GRADED_LOW} else feedback_weight
        weight = max(usual if own is None else own for own in weights)
        found.append(
            Label(
                prompt, max(tiers), weight, frozenset(kinds), any(local_only), len(set(decisions)), max(times)
            )
        )
    return found


@dataclass
class Tally:
    """Decisions, how many of them drew feedback, and how many drew each kind."""

    turns: int = 0
    with_feedback: int = 0
    kinds: Counter[str] = field(default_factory=Counter)
    # What `with_feedback` loses where a decision's heaviest item has a weight of its own, such as a grader's fail.
    doubt: float = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.turns + other.turns,
            self.with_feedback + other.with_feedback,
            self.kinds + other.kinds,
            self.doubt + other.doubt,
        )

    @property
    def weighted(self) -> float:
        return max(0, self.with_feedback - self.doubt)

    @property
    def share(self) -> float | None:
        return min(1, self.weighted / self.turns) if self.turns else None

    @property
    def kinds_in_words(self) -> str:
        plural = {Kind.TOOL_ERRORS: "with tool errors", Kind.EMPTY_REPLY: "with an empty reply"}
        ordered = sorted(self.kinds.items(), key=lambda item: (-item[1], item[0]))
        return ", ".join(f"{count} {plural.get(Kind(kind), Kind(kind).label)}" for kind, count in ordered)

    def __str__(self) -> str:
        kinds = f" ({self.kinds_in_words})" if self.kinds else ""
        weighted = f", which counts as {self.weighted:.1f}" if self.doubt else ""
        return f"{self.with_feedback} of {self.turns} turns drew feedback{kinds}{weighted}"


def decisions(since: datetime, until: datetime | None = None) -> QuerySet[Activity]:
    entries = Activity.objects.filter(DECIDED, id__gte=first_id_at(since))
    return entries.filter(id__lt=first_id_at(until)) if until else entries


def drew_feedback(kinds: Iterable[str] = FAILURES) -> Exists:
    """For `filter` or `annotate` on activity entries."""
    return Exists(Feedback.objects.filter(decision=OuterRef("pk"), kind__in=list(kinds)))


def tallies(
    entries: QuerySet[Activity], *columns: str, kinds: Iterable[str] = FAILURES
) -> dict[tuple, Tally]:
    """Feedback on some `decisions`, grouped by columns of Activity. It reads them all, so it is not for pages."""
    found: dict[tuple, Tally] = defaultdict(Tally)
    for *group, turns in entries.order_by().values_list(*columns, "by_router").annotate(Count("pk")):
        found[tuple(group[:-1])].turns = turns
    items = Feedback.objects.filter(decision__in=entries.values("pk"), kind__in=list(kinds))
    rows = items.values_list("decision_id", "kind", "weight", *(f"decision__{column}" for column in columns))
    _count(found, ((decision, kind, weight, tuple(group)) for decision, kind, weight, *group in rows))
    return dict(found)


def _count(into: Mapping[tuple, Tally], items: Iterable[tuple[str, str, float | None, tuple]]) -> None:
    heaviest: dict[tuple[str, tuple], float] = {}
    seen: dict[str, set[str]] = {}
    for decision, kind, weight, group in items:
        tally, kinds = into[group], seen.setdefault(decision, set())
        tally.with_feedback += not kinds
        tally.kinds[kind] += kind not in kinds
        kinds.add(kind)
        heaviest[decision, group] = max(heaviest.get((decision, group), 0), 1 if weight is None else weight)
    for (_, group), most in heaviest.items():
        into[group].doubt += 1 - most


@dataclass(frozen=True)
class Shares:
    """Feedback of every kind, by route and model."""

    cells: Mapping[tuple, Tally]

    @property
    def total(self) -> Tally:
        return sum(self.cells.values(), Tally())

    def by(self, dimension: str) -> dict[str, Tally]:
        """For "route" or "model", the highest share first."""
        groups: dict[str, Tally] = defaultdict(Tally)
        for names, tally in self.cells.items():
            groups[public_name(dimension, names[dimension == "model"])] += tally
        counted = [(name, tally) for name, tally in groups.items() if tally.turns]
        return dict(sorted(counted, key=lambda item: (-(item[1].share or 0), item[0])))


def shares(selection: Selection, usage: Usage) -> Shares:
    """`usage` is that of `selection`. Its totals spare this from reading the activity log."""
    kept_from = _first_day_kept() if selection.period.span == UsageTotal.Span.DAY else None
    if kept_from and selection.period.start < kept_from:
        selection = replace(selection, period=replace(selection.period, start=kept_from))
        usage = selection.usage()
    cells: dict[tuple, Tally] = defaultdict(Tally)
    for (model, route, _), totals in usage.cells.items():
        cells[route, model].turns += totals.decisions
    items = Feedback.objects.filter(
        decision_id__gte=first_id_at(selection.period.start),
        decision_id__lt=first_id_at(selection.period.end),
        **selection.columns,
    )
    per_kind = {kind: Count("decision", distinct=True, filter=Q(kind=kind)) for kind in Kind.values}
    for route, model, drew, *counts in items.values_list("route", "model").annotate(
        drew=Count("decision", distinct=True), **per_kind
    ):
        tally = cells[route, model]
        tally.with_feedback, tally.kinds = drew, +Counter(dict(zip(per_kind, counts, strict=True)))
    return Shares(dict(cells))


def _first_day_kept() -> datetime | None:
    """None until retention has deleted a day. Such days keep their totals, but their feedback is gone."""
    now = timezone.now()
    oldest = Activity.objects.order_by("id").values_list("created_at", flat=True).first() or now
    day = Period.named("1d", oldest)
    if not UsageTotal.objects.filter(span=UsageTotal.Span.DAY, start__lt=day.start).exists():
        return None
    # The oldest day may be partly deleted, but the last 24 hours never are.
    return min(day.end, Period.named("1d", now).start)


FILTERS = {"any": "any feedback", **dict(Kind.choices), "graded": "graded", "ThumbsUp": "thumbs up"}


def search(feedback: str | None = None, *, blind: bool = False, **filters: Any) -> Search:
    """A search of the activity log that can also ask for one of `FILTERS`."""
    return Search(**filters, also=[_having(feedback, blind)] if feedback else [])


def _shown(blind: bool) -> QuerySet[Feedback]:
    """A reviewer must not learn a grader's verdict before giving their own."""
    return Feedback.objects.exclude(kind=Kind.GRADER_FAIL) if blind else Feedback.objects.all()


def _having(name: str, blind: bool) -> Q:
    rows: QuerySet = _shown(blind) if name == "any" else _shown(blind).filter(kind=name)
    if name == "graded":
        rows = Grading.objects.exclude(grade=None)
    elif name == "ThumbsUp":
        rows = Rating.objects.filter(is_up=True)
    return Q(id__in=rows.values("activity_id"))


@dataclass
class Reviewed:
    """An activity entry with all that was said about it."""

    entry: Activity
    feedback: list[Feedback] = field(default_factory=list)
    grading: Grading | None = None
    rating: Rating | None = None

    @property
    def grade(self) -> int | None:
        return self.grading.grade if self.grading else None

    @property
    def grade_note(self) -> str | None:
        return (self.grading.note or None) if self.grading and self.grade else None

    @property
    def thumb(self) -> str | None:
        return ("up" if self.rating.is_up else "down") if self.rating else None


def reviewed(entries: Sequence[Activity], *, blind: bool) -> list[Reviewed]:
    found = {entry.id: Reviewed(entry) for entry in entries}
    for item in _shown(blind).filter(activity_id__in=found).order_by("id"):
        found[item.activity_id].feedback.append(item)
    for grading in Grading.objects.filter(pk__in=found):
        found[grading.pk].grading = grading
    for rating in Rating.objects.filter(pk__in=found):
        found[rating.pk].rating = rating
    return list(found.values())
