"""What was used and spent, read from the hourly and daily totals."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from django.db.models import QuerySet, Sum
from django.utils import timezone

from core import tables
from core.errors import Invalid
from routing.activity import SUMS
from routing.models import UsageTotal
from routing.pricing import Prices

# What users call each dimension, and its column.
DIMENSIONS = {"model": "model", "route": "route", "key": "client"}
PERIODS = {"24h": "24 hours", "7d": "7 days", "30d": "30 days", "90d": "90 days", "365d": "12 months"}
DEFAULT_PERIOD = "30d"
MOST_DAYS = 366
# What stands for a request that matched no route, or that reached no model.
_NAMELESS = {"route": "none", "model": "(none)"}

_HOUR, _DAY = timedelta(hours=1), timedelta(days=1)


def public_name(dimension: str, stored: str) -> str:
    return stored or _NAMELESS.get(dimension, "")


def columns(names: Mapping[str, str | None]) -> dict[str, str]:
    """The stored values that these public names of a model, route or key stand for."""
    return {
        DIMENSIONS[dimension]: "" if name == _NAMELESS.get(dimension) else name
        for dimension, name in names.items()
        if name
    }


@dataclass(frozen=True)
class Period:
    """Whole hours or whole days (UTC), from `start` up to but not including `end`."""

    start: datetime
    end: datetime
    step: timedelta = _DAY

    @classmethod
    def named(cls, name: str, now: datetime) -> "Period":
        """One of `PERIODS`, ending with the hour or day under way."""
        hour = now.astimezone(UTC).replace(minute=0, second=0, microsecond=0)
        step, last = (_HOUR, hour) if name.endswith("h") else (_DAY, hour.replace(hour=0))
        return cls(last + step - step * int(name[:-1]), last + step, step)

    @classmethod
    def of_days(cls, first: date, last: date) -> "Period":
        if not (0 <= (last - first).days < MOST_DAYS and first.year >= 1970 and last < date.max):
            raise Invalid({"end": f"A period runs from its start to its end, for 1 to {MOST_DAYS} days."})
        return cls(datetime.combine(first, time(), UTC), datetime.combine(last, time(), UTC) + _DAY)

    @property
    def span(self) -> str:
        return UsageTotal.Span.HOUR if self.step == _HOUR else UsageTotal.Span.DAY

    def starts(self) -> list[datetime]:
        return [self.start + self.step * n for n in range((self.end - self.start) // self.step)]


@dataclass(slots=True)
class Totals:
    requests: int = 0
    failed: int = 0
    estimated: int = 0
    decisions: int = 0
    input_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    lost_cache_tokens: int = 0
    duration_ms: int = 0
    cost: float = 0

    @classmethod
    def of(cls, parts: Iterable["Totals"]) -> "Totals":
        parts = list(parts)
        return cls(**{name: sum([getattr(part, name) for part in parts]) for name in SUMS})

    @property
    def failure_rate(self) -> float | None:
        return self.failed / self.requests if self.requests else None

    @property
    def mean_duration_ms(self) -> int | None:
        return round(self.duration_ms / self.requests) if self.requests else None

    def cost_at(self, prices: Prices) -> float:
        read, written = self.cache_read_tokens, self.cache_write_tokens
        return prices.cost(self.input_tokens - read - written, self.output_tokens, read=read, written=written)


@dataclass(frozen=True)
class Usage:
    # By model, route and key, in the order of `DIMENSIONS`.
    cells: Mapping[tuple[str, ...], Totals]

    @property
    def total(self) -> Totals:
        return Totals.of(self.cells.values())

    @property
    def of_clients(self) -> "Usage":
        """Without Turnout's own calls, whose keys are in brackets."""
        return Usage({names: totals for names, totals in self.cells.items() if not names[-1].startswith("(")})

    def by(self, dimension: str) -> dict[str, Totals]:
        """The costliest first."""
        place, groups = list(DIMENSIONS).index(dimension), defaultdict(list)
        for names, totals in self.cells.items():
            groups[public_name(dimension, names[place])].append(totals)
        sums = [(name, Totals.of(parts)) for name, parts in groups.items()]
        return dict(sorted(sums, key=lambda item: (-item[1].cost, -item[1].requests, item[0])))


@dataclass(frozen=True)
class Selection:
    """A period, narrowed to one name in any of the `DIMENSIONS`."""

    period: Period
    only: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, filters: Mapping[str, Any]) -> "Selection":
        """From `period`, or the days `start` and `end`, and any of the `DIMENSIONS`."""
        now, start, end = timezone.now(), filters.get("start"), filters.get("end")
        if end and not start:
            raise Invalid({"start": "Give the first day as well."})
        named = filters.get("period") or DEFAULT_PERIOD
        period = Period.of_days(start, end or now.date()) if start else Period.named(named, now)
        return cls(period, {dimension: name for dimension in DIMENSIONS if (name := filters.get(dimension))})

    @property
    def columns(self) -> dict[str, str]:
        return columns(self.only)

    def _rows(self) -> QuerySet[UsageTotal]:
        period = self.period
        return UsageTotal.objects.filter(
            span=period.span, start__gte=period.start, start__lt=period.end, **self.columns
        )

    def usage(self) -> Usage:
        rows = (
            self._rows()
            .values_list(*DIMENSIONS.values())
            .annotate(**{f"all_{name}": Sum(name) for name in SUMS})
        )
        return Usage({row[:3]: Totals(**dict(zip(SUMS, row[3:], strict=True))) for row in rows})

    def series(self, dimension: str, measure: str) -> dict[str, list[float]]:
        """For each name, one of `SUMS` at each of the period's `starts()`."""
        places = {start: place for place, start in enumerate(self.period.starts())}
        lines: dict[str, list[float]] = defaultdict(lambda: [0] * len(places))
        rows = self._rows().values_list("start", DIMENSIONS[dimension]).annotate(Sum(measure))
        for start, name, value in rows:
            lines[public_name(dimension, name)][places[start]] = value
        return dict(lines)

    def csv(self) -> Iterator[str]:
        """A line for each hour or day, key, model and route."""
        groups = ("client", "model", "connector", "route")
        rows = self._rows().order_by("start", *groups).values_list("start", *groups, *SUMS).iterator()
        header = ("start_utc", "key", *groups[1:], *SUMS)
        return tables.write(header, ((f"{start:%Y-%m-%d %H:%M}", *rest) for start, *rest in rows))
