"""Each declared outcome's rate after a grader's passes and after its fails. These are associations."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import numpy as np
import orjson
from django.db.models import Count, Value
from django.db.models.fields.json import KeyTransform

from core.errors import Invalid
from evaluation.statistics import SIGNIFICANCE, Rate
from graders import statistics
from graders.criteria import OVERALL
from graders.models import RULED, Agent, State
from graders.statistics import Difference, Share, Stratified

CAVEAT = (
    "These are associations, not causes: the conversations that a grader fails may differ in other ways too. "
    "Only a randomized rollout shows what a change causes."
)

Move = Literal["worse", "better", "inconclusive"]
# After a fail, and after a pass.
Pair = tuple[Share, Share]


@dataclass(frozen=True)
class Result:
    """`difference` is after a fail less after a pass. With `strata`, `p` and `move` are the stratified test's."""

    grader: str
    outcome: str
    good: bool
    after_pass: Rate
    after_fail: Rate
    difference: Difference
    p: float | None
    move: Move
    unstratified_p: float | None
    strata: Stratified | None
    # Conversations left out of the stratified test because they lack the metadata key.
    without_key: int


def judge(grader: str, outcome: str, good: bool, strata: Mapping[Any, Pair], is_stratified: bool) -> Result:
    """`strata` has the conversations without the metadata key under None."""
    after_fail, after_pass = (Share.total(pair[side] for pair in strata.values()) for side in (0, 1))
    difference, pooled_p = (
        statistics.difference(after_fail, after_pass),
        statistics.pooled_p(after_fail, after_pass),
    )
    p, direction, test, without_key = pooled_p, difference.value, None, 0
    if is_stratified:
        test = statistics.cochran_mantel_haenszel(
            [pair for value, pair in strata.items() if value is not None]
        )
        p, direction, without_key = test.p, test.difference, sum(side.n for side in strata.get(None, ()))
    move: Move = "inconclusive"
    if p is not None and p < SIGNIFICANCE and direction:
        move = "better" if (direction > 0) == good else "worse"
    rates = after_pass.rate(), after_fail.rate()
    return Result(grader, outcome, good, *rates, difference, p, move, pooled_p, test, without_key)


def calibrate(agent: Agent, stratify: str = "") -> list[Result]:
    """For Overall and each published category. A conversation without the outcome is left out."""
    keys = list(agent.graders.order_by("key").values_list("key", flat=True).distinct())
    with suppress(ValueError):
        int(stratify)
        # Django would take it for a position in an array.
        raise Invalid({"stratify": "A metadata key that is a number cannot be stratified by."})
    cells = _count(agent, stratify)
    is_found = any(stratum is not None for strata in cells.values() for stratum in strata)
    if stratify and not (is_found or stratify in agent.metadata_keys):
        raise Invalid({"stratify": f'No graded conversation has the metadata key "{stratify[:80]}".'})
    return [
        judge(grader, outcome["key"], outcome["good"], cells[grader, outcome["key"]], bool(stratify))
        for grader in ([OVERALL, *keys] if keys else [])
        for outcome in agent.outcomes
    ]


def _count(agent: Agent, stratify: str) -> dict[tuple[str, str], dict[Any, Pair]]:
    """By grader and outcome, and then by stratum."""
    rows = (
        agent.grades.exclude(ruled="")
        .exclude(outcomes="")
        .annotate(stratum=KeyTransform(stratify, "conversation__metadata") if stratify else Value(""))
        .values_list("overall", "ruled", "outcomes", "stratum")
        .annotate(count=Count("*"))
    )
    strata: dict[bytes | None, int] = {}
    alike: dict[tuple[str, str], list[tuple[int, int]]] = defaultdict(list)
    for overall, ruled, outcomes, value, count in rows:
        alike[f"{OVERALL}={overall} {ruled}", outcomes].append(
            (strata.setdefault(_spelling(value), len(strata)), count)
        )
    tables: dict[tuple[str, str], np.ndarray] = defaultdict(
        lambda: np.zeros((len(strata), 4), dtype=np.int64)
    )
    for (verdicts, outcomes), counted in alike.items():
        numbers, counts = np.array(counted).T
        for cell, corner in _places(verdicts, outcomes):
            np.add.at(tables[cell][:, corner], numbers, counts)
    # Where there are many strata they are small, and most of their tables are the same.
    pair = cache(_pair)
    cells = {
        cell: {stratum: pair(*row) for stratum, row in zip(strata, table.tolist(), strict=True) if any(row)}
        for cell, table in tables.items()
    }
    return defaultdict(dict, cells)


def _pair(failed_no: int, failed_yes: int, passed_no: int, passed_yes: int) -> Pair:
    return Share(failed_yes, failed_no + failed_yes), Share(passed_yes, passed_no + passed_yes)


def _places(verdicts: str, outcomes: str) -> list[tuple[tuple[str, str], int]]:
    """Each grader and outcome that such a conversation counts for, and the corner of their two-by-two table."""
    return [
        ((grader, outcome), 2 * (state == State.PASS) + int(happened))
        for grader, state in (pair.split("=") for pair in verdicts.split())
        for outcome, happened in (pair.split("=") for pair in outcomes.split())
        if state in RULED
    ]


def _spelling(value: Any) -> bytes | None:
    """3, 3.0 and "3" are one stratum, since a spreadsheet and a program spell the same value differently."""
    if value is None or value == "":
        return None
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return (
        str(value).encode()
        if isinstance(value, str | int)
        else orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
    )
