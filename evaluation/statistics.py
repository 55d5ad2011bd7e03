"""Shares, each with its sample size and 95% interval.

The formulas here and in `graders.statistics` are written out, and tested against statsmodels. Importing it
would cost the web process over 100 MB, and the first page a second or more.
"""

import math
from dataclasses import asdict, dataclass
from statistics import NormalDist
from typing import Any, Self

SIGNIFICANCE = 0.05
Z = NormalDist().inv_cdf(1 - SIGNIFICANCE / 2)


@dataclass(frozen=True, slots=True)
class Rate:
    """With `n` of 0 nothing is known: the value and both bounds are None."""

    value: float | None = None
    n: int = 0
    low: float | None = None
    high: float | None = None

    @classmethod
    def of(cls, hits: int, n: int) -> Self:
        """`hits` out of `n`, with Wilson's interval."""
        if not 0 <= hits <= n:
            raise ValueError(f"{hits} out of {n} is not a share")
        if n == 0:
            return cls()
        hits, n = int(hits), int(n)
        value, centre = hits / n, (hits + Z**2 / 2) / (n + Z**2)
        reach = Z * math.sqrt(hits * (1 - value) + Z**2 / 4) / (n + Z**2)
        # At 0 and 1, rounding can leave a bound a hair on the wrong side of the value.
        return cls(value, n, min(max(centre - reach, 0.0), value), max(min(centre + reach, 1.0), value))

    def hits(self) -> int:
        return round((self.value or 0) * self.n)

    def as_json(self) -> dict[str, Any]:
        return asdict(self)
