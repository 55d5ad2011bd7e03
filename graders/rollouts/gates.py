"""A rollout's four gates. Pure, and valid however often they are looked at: see benchmarks/rollouts.py."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, Self

from evaluation import sequential
from evaluation.sequential import Arm, Shrinkage
from graders.statistics import Confusion, Share, difference

LEAST_AN_ARM = 100
DEFAULT_MARGIN = 0.05
# Below 5%, which leaves room for what is approximate in allowing for the graders' errors.
_ERROR = 0.04
# The chance that each of the two integrity tests ever fails a sound rollout.
_INTEGRITY_ERROR = 0.005
# Beside the settled conversations: how many may await a verdict, and how many may be unevenly under way.
_MOST_WAITING, _MOST_UNEVEN = 0.1, 0.02
_HALVINGS = 30
_MOST_FORESEEN = 10**6


class Finding(StrEnum):
    HOLDS = "holds"
    UNDECIDED = "undecided"
    FAILED = "failed"


@dataclass(frozen=True)
class Counts:
    """One arm's conversations."""

    passed: int = 0
    failed: int = 0
    no_verdict: int = 0
    # Arrived, and not yet graded.
    waiting: int = 0
    # Assigned, and not arrived: lately, and long ago.
    under_way: int = 0
    lost: int = 0
    # Critical fails that no admin has overruled.
    critical: int = 0
    # For each gated outcome: how many were bad, and how many were reported.
    outcomes: Mapping[str, tuple[int, int]] = field(default_factory=dict)

    @property
    def ruled(self) -> int:
        return self.passed + self.failed

    @property
    def settled(self) -> int:
        return self.ruled + self.no_verdict

    @property
    def arrived(self) -> int:
        return self.settled + self.waiting


@dataclass(frozen=True)
class Evidence:
    control: Counts = Counts()
    candidate: Counts = Counts()

    @property
    def settled(self) -> int:
        return self.control.settled + self.candidate.settled

    @classmethod
    def read(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**{arm: Counts(**counts) for arm, counts in stored.items()})


@dataclass(frozen=True)
class Terms:
    """What is fixed at the start. `accuracy` is that of the graders' overall verdict."""

    share: float
    accuracy: Confusion
    margin: float = DEFAULT_MARGIN
    outcome_margins: Mapping[str, float] = field(default_factory=dict)
    has_critical: bool = False

    @cached_property
    def shrinkage(self) -> Shrinkage:
        counts = self.accuracy
        found = difference(Share(counts.caught, counts.fails), Share(counts.false_alarms, counts.passes))
        return Shrinkage(found.value or 0, found.low or 0, found.high or 0)


@dataclass(frozen=True)
class Gate:
    """`value` is measured against `limit`. For quality and outcomes, it is how much worse the candidate is.

    For the critical gate it is the candidate's critical fail rate, and for integrity its share of the arrivals.
    """

    state: Finding
    why: str
    value: float | None = None
    low: float | None = None
    high: float | None = None
    limit: float = 0


@dataclass(frozen=True)
class Gates:
    critical: Gate
    quality: Gate
    outcomes: dict[str, Gate]
    integrity: Gate

    def by_name(self) -> dict[str, Gate]:
        outcomes = {f"outcome {key}": gate for key, gate in self.outcomes.items()}
        return {"critical": self.critical, "quality": self.quality, **outcomes, "integrity": self.integrity}

    def first_failed(self) -> str:
        return next((name for name, gate in self.by_name().items() if gate.state is Finding.FAILED), "")

    def all_hold(self) -> bool:
        return all(gate.state is Finding.HOLDS for gate in self.by_name().values())


def check(terms: Terms, evidence: Evidence, *, with_figures: bool = True) -> Gates:
    """Finding the intervals is most of the work, and deciding does not need them."""
    control, candidate = evidence.control, evidence.candidate

    def no_worse(
        tried: Arm, usual: Arm, margin: float, shrinkage: Shrinkage = sequential.NO_SHRINKAGE
    ) -> Gate:
        verdict = sequential.verdict(tried, usual, margin, error=_ERROR, shrinkage=shrinkage)
        gate = Gate(*_no_worse(verdict, int(min(tried.total, usual.total)), margin), limit=margin)
        if not (with_figures and tried.total and usual.total):
            return gate
        found = sequential.compare(tried, usual, margin, error=_ERROR, shrinkage=shrinkage)
        return replace(gate, value=found.difference, low=found.low, high=found.high)

    def share(hits: int, n: int, error: float) -> tuple[float | None, float | None, float | None]:
        return _share(hits, n, error) if with_figures and n else (None, None, None)

    # A verdict that can never come is taken to be whichever is worse for the candidate.
    tried = Arm(candidate.failed + candidate.no_verdict, candidate.settled)
    quality = no_worse(tried, Arm(control.failed, control.settled), terms.margin, terms.shrinkage)
    if quality.state is Finding.FAILED and (candidate.waiting or control.waiting):
        # A code rule's fails come sooner than a model's passes, so it must be worse even if all the rest pass.
        hopeful = Arm(tried.failed, candidate.arrived), Arm(control.failed, control.arrived)
        if no_worse(*hopeful, terms.margin, terms.shrinkage).state is not Finding.FAILED:
            quality = replace(
                quality, state=Finding.UNDECIDED, why="It looks worse, but verdicts are still to come."
            )
    outcomes = {
        key: no_worse(
            Arm(*candidate.outcomes.get(key, (0, 0))), Arm(*control.outcomes.get(key, (0, 0))), margin
        )
        for key, margin in terms.outcome_margins.items()
    }
    # A critical fail counts before the conversation's other verdicts are in.
    watched = max(candidate.critical, candidate.arrived) if candidate.critical else candidate.ruled
    critical = Gate(
        *_critical(terms, candidate), *share(candidate.critical, watched * terms.has_critical, 0.05)
    )
    arrivals = share(candidate.arrived, candidate.arrived + control.arrived, _INTEGRITY_ERROR)
    integrity = Gate(*_integrity(terms.share, control, candidate), *arrivals, terms.share)
    return Gates(critical, quality, outcomes, integrity)


def false_alarm_risk(tnr: float, conversations: int) -> float:
    """The chance that a flawless candidate trips the critical gate."""
    return 1 - tnr**conversations


def conversations_needed(terms: Terms, fail_rate: float) -> int | None:
    """When an equal candidate would pass the quality gate, if both arms kept to this raw fail rate."""
    total = LEAST_AN_ARM / min(terms.share, 1 - terms.share)
    while total < _MOST_FORESEEN:
        tried, usual = (
            Arm(fail_rate * total * share, total * share) for share in (terms.share, 1 - terms.share)
        )
        found = sequential.verdict(tried, usual, terms.margin, error=_ERROR, shrinkage=terms.shrinkage)
        if found is sequential.Verdict.WITHIN_MARGIN:
            return int(float(f"{total:.2g}"))
        total *= 1.05
    return None


def _critical(terms: Terms, candidate: Counts) -> tuple[Finding, str]:
    if not terms.has_critical:
        return Finding.HOLDS, "No critical category has a grader."
    if candidate.critical:
        return (
            Finding.FAILED,
            f"{candidate.critical:,} of the candidate's conversations failed a critical category.",
        )
    if candidate.settled < LEAST_AN_ARM:
        return Finding.UNDECIDED, f"No critical fail so far. It needs {LEAST_AN_ARM} conversations."
    return Finding.HOLDS, f"No critical fail stands in {candidate.ruled:,} conversations."


def _no_worse(verdict: sequential.Verdict, fewest: int, margin: float) -> tuple[Finding, str]:
    points = f"{margin * 100:.3g} points"
    if verdict is sequential.Verdict.WORSE:
        return Finding.FAILED, f"The candidate is shown to be worse by more than {points}."
    if fewest < LEAST_AN_ARM:
        return Finding.UNDECIDED, f"It needs {LEAST_AN_ARM} conversations an arm, and one has {fewest}."
    if verdict is sequential.Verdict.WITHIN_MARGIN:
        return Finding.HOLDS, f"The candidate is shown not to be worse by {points} or more."
    return Finding.UNDECIDED, f"The candidate may or may not be worse by {points}."


def _integrity(share: float, control: Counts, candidate: Counts) -> tuple[Finding, str]:
    """If the arm makes no difference to what arrives and is graded, any such group splits as the traffic does."""
    arms = candidate, control

    def uneven(counts: list[float]) -> bool:
        return _rules_out(counts[0], sum(counts), share, _INTEGRITY_ERROR)

    missing = [float(arm.no_verdict + arm.lost) for arm in arms]
    rate = sum(missing) / max(1, sum(arm.settled + arm.lost for arm in arms))
    # One arm's conversations may come first, so those outstanding are given the benefit of the doubt.
    foreseen = [
        count + rate * (arm.waiting + arm.under_way) for count, arm in zip(missing, arms, strict=True)
    ]
    settled, under_way = control.settled + candidate.settled, [float(arm.under_way) for arm in arms]

    if uneven([arm.arrived + arm.under_way for arm in arms]):
        state = Finding.FAILED
        why = f"The arms' sizes are further from the share of {share * 100:.3g}% than chance allows."
    elif uneven(missing) and uneven(foreseen):
        state = Finding.FAILED
        why = (
            f"{missing[0]:,.0f} of the candidate's conversations and {missing[1]:,.0f} of the control's got no "
            "verdict or never arrived, which is more uneven than chance allows."
        )
    elif (
        uneven(missing)
        or uneven([arm.arrived for arm in arms])
        or (uneven(under_way) and sum(under_way) > _MOST_UNEVEN * settled)
    ):
        state, why = Finding.UNDECIDED, "The arms are uneven so far, and conversations are still to come."
    elif not settled or control.waiting + candidate.waiting > _MOST_WAITING * settled:
        state, why = Finding.UNDECIDED, "It is waiting for verdicts."
    else:
        state, why = Finding.HOLDS, "The arms' sizes and missing verdicts are as even as chance allows."
    return state, why


def _rules_out(hits: float, n: float, chance: float, error: float) -> bool:
    """Robbins's (1970) binomial mixture, which ever rules out the true `chance` with `error` at most."""
    mixture = math.lgamma(hits + 1) + math.lgamma(n - hits + 1) - math.lgamma(n + 2)
    return mixture - hits * math.log(chance) - (n - hits) * math.log1p(-chance) >= -math.log(error)


def _share(hits: int, n: int, error: float) -> tuple[float, float, float]:
    """With the bounds of what `_rules_out` leaves."""

    def bound(far: float) -> float:
        near = hits / n
        for _ in range(_HALVINGS if near != far else 0):
            middle = (near + far) / 2
            near, far = (near, middle) if _rules_out(hits, n, middle, error) else (middle, far)
        return far

    return hits / n, bound(0.0), bound(1.0)
