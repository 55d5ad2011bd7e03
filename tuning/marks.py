"""Finds the decisions that a learned threshold routed differently."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from routing.configuration.document import Configuration
from routing.models import Activity, ConfigVersion
from tuning.models import Change
from tuning.setting import Kind, route_named


class Scored(NamedTuple):
    """A decision, with the route that it matched or came closest to."""

    id: str
    version: int
    route: str
    matched: bool
    score: float


@dataclass(frozen=True)
class Mark:
    decision: Scored
    step: Change
    """The step that crossed its score."""
    note: str


def learned_notes(entries: Sequence[Activity]) -> dict[str, str]:
    """By entry id, for those that carry the learned badge."""
    scored = [
        Scored(
            entry.id, entry.config_version, entry.route or scores[0][0], bool(entry.route), entry.similarity
        )
        for entry in entries
        if entry.by_router and entry.similarity is not None and (scores := entry.details.get("scores"))
    ]
    return {mark.decision.id: mark.note for mark in marks(scored, threshold_steps())}


def threshold_steps() -> list[Change]:
    """All that were ever applied, the last one first."""
    made = Change.objects.filter(kind=Kind.THRESHOLD, version__isnull=False)
    return list(made.defer("why", "examples", "counted").order_by("-version"))


def marks(decisions: Iterable[Scored], steps: Sequence[Change]) -> Iterator[Mark]:
    by_route: dict[str, list[Change]] = {}
    for step in steps:
        by_route.setdefault(step.route, []).append(step)
    crossed = [
        one
        for one in decisions
        if any(_crosses(step, one) for name in ("", one.route) for step in by_route.get(name, ()))
    ]
    by_version: dict[int, list[Scored]] = {}
    for one in crossed:
        by_version.setdefault(one.version, []).append(one)
    for version in ConfigVersion.objects.filter(number__in=by_version).iterator(20):
        config = version.config
        for one in by_version[version.number]:
            if mark := _mark(one, _behind(config, one, steps)):
                yield mark


def _crosses(step: Change, decision: Scored) -> bool:
    start = step.start or 0.0
    lower, upper = (step.new, start) if decision.matched else (start, step.new)
    return lower <= decision.score < upper and _was_in_force(step, decision.version)


def _was_in_force(step: Change, version: int) -> bool:
    return (step.version or 0) <= version < (step.ended_version or version + 1)


def _behind(config: Configuration, decision: Scored, steps: Sequence[Change]) -> list[Change]:
    """The unbroken line of steps that led to the threshold which applied to this decision."""
    route, chain = route_named(config, decision.route), []
    name, value = "", config.default_similarity_threshold
    if route and route.similarity_threshold is not None:
        name, value = route.name, route.similarity_threshold
    for step in steps:
        if (step.route, step.new) == (name, value) and _was_in_force(step, decision.version):
            chain.append(step)
            name, value = ("" if step.old is None else name), step.start
    return chain


def _mark(decision: Scored, chain: Sequence[Change]) -> Mark | None:
    step = next((step for step in chain if _crosses(step, decision)), None)
    if not step or (decision.score >= (first := chain[-1].start or 0)) == decision.matched:
        return None
    last = chain[0]
    day = last.applied_at or last.created_at
    name = f"threshold of {last.route}" if last.route else "default threshold"
    return Mark(decision, step, f"learned {day.day} {day:%b}: {name} {first:g} → {last.new:g}")
