"""Compares two failure rates in a way that stays valid however often the figures are looked at.

It is Robbins's one-sided normal mixture, applied to the signed root of the likelihood ratio for a
difference of two proportions. The normal form is an approximation, so its error rates are checked by
simulation, with a look after every few turns: see benchmarks/trials.py and benchmarks/rollouts.py.
"""

import math
from dataclasses import dataclass
from enum import StrEnum

# The mixture is sharpest for a true difference about this many margins away from the one being tested.
_SPREAD_IN_MARGINS = 1.3
_LEAST_SPREAD = 0.01
_HALVINGS = 30


class Verdict(StrEnum):
    WITHIN_MARGIN = "withinMargin"
    """The candidate is shown to be worse by less than the margin, if at all."""
    WORSE = "worse"
    """It is shown to be worse by more than the margin."""
    UNDECIDED = "undecided"


@dataclass(frozen=True, slots=True)
class Arm:
    """Counts may be fractions, where turns were weighted down."""

    failed: float = 0
    total: float = 0

    def __post_init__(self) -> None:
        if not 0 <= self.failed <= self.total:
            raise ValueError(f"{self.failed} out of {self.total} is not a share")

    @property
    def rate(self) -> float | None:
        return self.failed / self.total if self.total else None


@dataclass(frozen=True, slots=True)
class Shrinkage:
    """How much of a true difference shows in the counts: for a grader, TPR + TNR - 1, with its interval."""

    value: float = 1.0
    low: float = 1.0
    high: float = 1.0


NO_SHRINKAGE = Shrinkage()


@dataclass(frozen=True, slots=True)
class Comparison:
    """The candidate's true failure rate minus the control's."""

    difference: float | None
    low: float
    high: float
    margin: float
    verdict: Verdict


def compare(
    candidate: Arm, control: Arm, margin: float, *, error: float = 0.05, shrinkage: Shrinkage = NO_SHRINKAGE
) -> Comparison:
    """`error` is the chance that `high` is ever too low, over all looks; and the same for `low`.

    Turns must be assigned to the arms at random, and everything but the counts be fixed beforehand.
    """
    if not (candidate.total and control.total and shrinkage.value > 0):
        return Comparison(None, -1.0, 1.0, margin, Verdict.UNDECIDED)
    estimate = max(-1.0, min(1.0, _seen(candidate, control) / shrinkage.value))

    def bound(far: float) -> float:
        near = estimate
        for _ in range(_HALVINGS):
            middle = (near + far) / 2
            is_out = _rules_out_true(candidate, control, middle, margin, error, shrinkage)
            near, far = (near, middle) if is_out else (middle, far)
        return far

    found = verdict(candidate, control, margin, error=error, shrinkage=shrinkage)
    return Comparison(estimate, bound(-1.0), bound(1.0), margin, found)


def verdict(
    candidate: Arm, control: Arm, margin: float, *, error: float = 0.05, shrinkage: Shrinkage = NO_SHRINKAGE
) -> Verdict:
    """The verdict of `compare`, without the work of finding the interval."""
    if not (candidate.total and control.total and shrinkage.value > 0):
        return Verdict.UNDECIDED
    if not _rules_out_true(candidate, control, margin, margin, error, shrinkage):
        return Verdict.UNDECIDED
    return Verdict.WITHIN_MARGIN if _seen(candidate, control) < margin * shrinkage.value else Verdict.WORSE


def _seen(candidate: Arm, control: Arm) -> float:
    return candidate.failed / candidate.total - control.failed / control.total


def _rules_out_true(
    candidate: Arm, control: Arm, true: float, margin: float, error: float, shrinkage: Shrinkage
) -> bool:
    """The counts' error and the shrinkage's are independent, so their squares add up to that of the gap."""
    seen = _seen(candidate, control)
    gap = true * shrinkage.value - seen
    doubt = true * (shrinkage.value - (shrinkage.low if gap * true > 0 else shrinkage.high))
    if abs(gap) <= abs(doubt):
        return False
    spread = max(_LEAST_SPREAD, _SPREAD_IN_MARGINS * margin * shrinkage.value)
    left = math.copysign(math.sqrt(gap**2 - doubt**2), gap)
    return _rules_out(candidate, control, seen + left, spread, error)


def _rules_out(candidate: Arm, control: Arm, difference: float, spread: float, error: float) -> bool:
    """By Ville's inequality, the mixture reaches 1 / `error` at the true difference with that chance at most."""
    rates = _likeliest_rates(candidate, control, difference)
    arms = list(zip((candidate, control), rates, strict=True))
    log_ratio = max(0.0, sum(_log_likelihood_lost(arm, rate) for arm, rate in arms))
    variance = sum(rate * (1 - rate) / arm.total for arm, rate in arms)
    learned = spread**2 / (spread**2 + variance)
    exponent = learned * log_ratio
    one_sided = 1 + math.erf(math.sqrt(exponent))
    return exponent + math.log(one_sided * math.sqrt(variance / (spread**2 + variance))) >= -math.log(error)


def _log_likelihood_lost(arm: Arm, rate: float) -> float:
    parts = ((arm.failed, rate), (arm.total - arm.failed, 1 - rate))
    return sum(count * math.log(count / (arm.total * chance)) for count, chance in parts if count > 0)


def _likeliest_rates(candidate: Arm, control: Arm, difference: float) -> tuple[float, float]:
    """Of all pairs with this difference. It is the root of a cubic (Farrington and Manning, 1990)."""
    first, second = candidate.failed / candidate.total, control.failed / control.total
    ratio = control.total / candidate.total
    b = -(1 + ratio + first + ratio * second + difference * (ratio + 2)) / (1 + ratio)
    c = (difference**2 + difference * (2 * first + ratio + 1) + first + ratio * second) / (1 + ratio)
    d = -first * difference * (1 + difference) / (1 + ratio)
    v = b**3 / 27 - b * c / 6 + d / 2
    u = math.copysign(math.sqrt(max(b**2 / 9 - c / 3, 1e-30)), v)
    rate = 2 * u * math.cos((math.pi + math.acos(max(-1.0, min(1.0, v / u**3)))) / 3) - b / 3
    return _inside(rate), _inside(rate - difference)


def _inside(rate: float) -> float:
    return max(1e-12, min(1 - 1e-12, rate))
