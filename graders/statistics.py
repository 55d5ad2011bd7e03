"""How good a grader is, what its fail rate says of the true one, and how two rates differ. Pure."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from evaluation.statistics import Rate, Z


@dataclass(frozen=True)
class Share:
    hits: int = 0
    n: int = 0

    def __add__(self, other: "Share") -> "Share":
        return Share(self.hits + other.hits, self.n + other.n)

    @classmethod
    def total(cls, shares: Iterable["Share"]) -> Self:
        listed = list(shares)
        return cls(sum(one.hits for one in listed), sum(one.n for one in listed))

    def rate(self) -> Rate:
        return Rate.of(self.hits, self.n)


@dataclass(frozen=True)
class Difference:
    value: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Confusion:
    """A grader's verdicts against reviewers' labels. A fail is the positive."""

    caught: int = 0
    missed: int = 0
    false_alarms: int = 0
    cleared: int = 0

    @classmethod
    def of(cls, pairs: Iterable[tuple[bool, bool]]) -> Self:
        """Each pair says whether the label is a fail, and whether the verdict is."""
        counts = Counter(pairs)
        return cls(counts[True, True], counts[True, False], counts[False, True], counts[False, False])

    @cached_property
    def fails(self) -> int:
        return self.caught + self.missed

    @cached_property
    def passes(self) -> int:
        return self.cleared + self.false_alarms

    @cached_property
    def tpr(self) -> Rate:
        return Rate.of(self.caught, self.fails)

    @cached_property
    def tnr(self) -> Rate:
        return Rate.of(self.cleared, self.passes)

    @cached_property
    def precision(self) -> Rate:
        return Rate.of(self.caught, self.caught + self.false_alarms)

    @cached_property
    def beats_chance(self) -> bool:
        """Whether it is shown to fail the reviewers' fails more often than their passes."""
        low = difference(Share(self.caught, self.fails), Share(self.false_alarms, self.passes)).low
        return low is not None and low > 0


def corrected_rate(failed: Share, accuracy: Confusion) -> Rate | None:
    """The true fail rate that would give these verdicts, or None for a grader no better than chance.

    The estimate is Rogan and Gladen's (1978). The interval is Lang and Reiczigel's (2014), which carries the
    sampling error of the verdicts and that of the TPR and TNR.
    """
    if not accuracy.beats_chance:
        return None
    if not failed.n:
        return Rate()
    false_alarms = accuracy.false_alarms / accuracy.passes
    value = _clipped(
        (failed.hits / failed.n - false_alarms) / (accuracy.caught / accuracy.fails - false_alarms)
    )

    raw, raw_variance = _shrunk(failed.hits, failed.n, Z**2)
    tpr, tpr_variance = _shrunk(accuracy.caught, accuracy.fails, 2)
    tnr, tnr_variance = _shrunk(accuracy.cleared, accuracy.passes, 2)
    skill = tpr + tnr - 1
    if skill <= 0:
        return Rate(value, failed.n, 0.0, 1.0)
    true = (raw + tnr - 1) / skill
    centre = true + 2 * Z**2 * (true * tpr_variance - (1 - true) * tnr_variance)
    reach = Z * math.sqrt(raw_variance + true**2 * tpr_variance + (1 - true) ** 2 * tnr_variance) / skill
    return Rate(value, failed.n, min(value, _clipped(centre - reach)), max(value, _clipped(centre + reach)))


def _shrunk(hits: int, n: int, added: float) -> tuple[float, float]:
    """A share with `added` imagined trials, half of them hits, and its variance."""
    share = (hits + added / 2) / (n + added)
    return share, share * (1 - share) / (n + added)


def _clipped(share: float) -> float:
    return min(1.0, max(0.0, share))


def difference(first: Share, second: Share) -> Difference:
    """`first` less `second`, with Newcombe's interval."""
    if not (first.n and second.n):
        return Difference()
    (first_down, first_up), (second_down, second_up) = _reaches(first), _reaches(second)
    value = first.hits / first.n - second.hits / second.n
    return Difference(
        value, value - math.hypot(first_down, second_up), value + math.hypot(first_up, second_down)
    )


def _reaches(share: Share) -> tuple[float, float]:
    """How far its interval goes below it, and above."""
    value, rate = share.hits / share.n, share.rate()
    return value - (rate.low or 0), (rate.high or 0) - value


def _p(z_squared: float) -> float:
    return math.erfc(math.sqrt(z_squared / 2))


def pooled_p(first: Share, second: Share) -> float | None:
    """The two-sided p of the pooled two-proportion z test."""
    if not (first.n and second.n):
        return None
    if first.hits + second.hits in (0, first.n + second.n):
        return 1.0
    pooled = (first.hits + second.hits) / (first.n + second.n)
    variance = pooled * (1 - pooled) * (1 / first.n + 1 / second.n)
    return _p((first.hits / first.n - second.hits / second.n) ** 2 / variance)


@dataclass(frozen=True)
class Stratified:
    """`difference` is the Mantel-Haenszel mean of the strata's differences, whose sign is the test's."""

    used: int
    dropped: int
    statistic: float | None = None
    p: float | None = None
    difference: float | None = None


def cochran_mantel_haenszel(strata: ArrayLike) -> Stratified:
    """A row for each stratum: the first group's misses and hits, then the second's.

    There is no continuity correction. A stratum that lacks either group is dropped.
    """
    tables = np.asarray(strata, dtype=np.float64).reshape(-1, 2, 2)
    kept = tables[tables.sum(axis=2).all(axis=1)]
    counts = len(kept), len(tables) - len(kept)
    if not len(kept):
        return Stratified(*counts)
    (first_hits, second_hits), (first_n, second_n) = kept[:, :, 1].T, kept.sum(axis=2).T
    hits, n = first_hits + second_hits, first_n + second_n
    excess = float(((first_hits * second_n - second_hits * first_n) / n).sum())
    weight = float((first_n * second_n / n).sum())
    variance = float((first_n * second_n * hits * (n - hits) / (n * n * (n - 1))).sum())
    statistic = excess**2 / variance if variance else 0.0
    return Stratified(*counts, statistic, _p(statistic), excess / weight)
