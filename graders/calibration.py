"""Each declared outcome's rate after a grader's passes and after its fails. These are associations."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
from django.db.models import Count, Value

from core.errors import Invalid
from evaluation.statistics import SIGNIFICANCE, Rate
from graders import backlog, statistics
from graders.criteria import OVERALL
from graders.models import RULED, Agent, State
from graders.searching import metadata_text
from graders.statistics import Difference, Share, Stratified

CAVEAT = (
    "These are associations, not causes: the conversations that a grader fails may differ in other ways too. "
    "Only a randomized rollout shows what a change causes."
)

_SPELLED_VARIOUSLY = re.compile(r"-?\d+\.0|true|false", re.IGNORECASE)

Move = Literal["worse", "better", "inconclusive"]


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


def judge(grader: str, outcome: str, good: bool, tables: np.ndarray, is_stratified: bool) -> Result:
    """A row for each stratum, after one for conversations without the key.

    Its corners count: failed without the outcome and with it, passed without the outcome and with it.
    """
    failed_no, failed_yes, passed_no, passed_yes = tables.sum(axis=0).tolist()
    after_fail, after_pass = (
        Share(failed_yes, failed_no + failed_yes),
        Share(passed_yes, passed_no + passed_yes),
    )
    difference, pooled_p = (
        statistics.difference(after_fail, after_pass),
        statistics.pooled_p(after_fail, after_pass),
    )
    p, direction, test, without_key = pooled_p, difference.value, None, 0
    if is_stratified:
        test = statistics.cochran_mantel_haenszel(tables[1:][tables[1:].any(axis=1)])
        p, direction, without_key = test.p, test.difference, int(tables[0].sum())
    move: Move = "inconclusive"
    if p is not None and p < SIGNIFICANCE and direction:
        move = "better" if (direction > 0) == good else "worse"
    rates = after_pass.rate(), after_fail.rate()
    return Result(grader, outcome, good, *rates, difference, p, move, pooled_p, test, without_key)


def calibrate(agent: Agent, stratify: str = "") -> list[Result]:
    """For Overall and each published category. A conversation without the outcome is left out."""
    keys = list(agent.graders.order_by("key").values_list("key", flat=True).distinct())
    cells = _count(agent, stratify)
    is_found = any(tables[1:].any() for tables in cells.values())
    if stratify and not (is_found or stratify in agent.metadata_keys):
        raise Invalid({"stratify": f'No graded conversation has the metadata key "{stratify[:80]}".'})
    return [
        judge(grader, outcome["key"], outcome["good"], cells[grader, outcome["key"]], bool(stratify))
        for grader in ([OVERALL, *keys] if keys else [])
        for outcome in agent.outcomes
    ]


def _count(agent: Agent, stratify: str) -> dict[tuple[str, str], np.ndarray]:
    """By grader and outcome, the tables that `judge` takes."""
    value = metadata_text("conversation__metadata", stratify, "stratify") if stratify else Value("")
    rows = (
        agent.grades.exclude(ruled="")
        .exclude(outcomes="")
        .annotate(stratum=value)
        # What differs most often comes first, so that sorting seldom has to compare the rest.
        .values_list("stratum", "overall", "ruled", "outcomes")
        .annotate(count=Count("*"))
    )
    strata = {"": 0}
    number_of = cache(lambda text: strata.setdefault(_spelling(text), len(strata)))
    alike: dict[tuple[str, str, str], list[tuple[int, int]]] = defaultdict(list)
    for text, overall, ruled, outcomes, count in rows:
        alike[overall, ruled, outcomes].append((number_of(text), count))
    tables: dict[tuple[str, str], np.ndarray] = defaultdict(
        lambda: np.zeros((len(strata), 4), dtype=np.int64)
    )
    all_passed = {f"{grader.key}={State.PASS}" for grader in backlog.live_graders(agent)}
    for (overall, ruled, outcomes), counted in alike.items():
        if overall == State.PASS and not all_passed.issubset(ruled.split()):
            overall = State.NO_VERDICT
        numbers, counts = np.array(counted).T
        for cell, corner in _places(f"{OVERALL}={overall} {ruled}", outcomes):
            np.add.at(tables[cell][:, corner], numbers, counts)
    return tables


def _places(verdicts: str, outcomes: str) -> list[tuple[tuple[str, str], int]]:
    """Each grader and outcome that such a conversation counts for, and the corner of their two-by-two table."""
    return [
        ((grader, outcome), 2 * (state == State.PASS) + int(happened))
        for grader, state in (pair.split("=") for pair in verdicts.split())
        for outcome, happened in (pair.split("=") for pair in outcomes.split())
        if state in RULED
    ]


def _spelling(text: str | None) -> str:
    """3, 3.0 and "3" are one stratum, since a spreadsheet and a program spell the same value differently.

    Versions "3.1" and "3.10" are two. SQLite gives a JSON null as its name.
    """
    if text is None or text == "null":
        return ""
    return text.removesuffix(".0").lower() if _SPELLED_VARIOUSLY.fullmatch(text) else text
