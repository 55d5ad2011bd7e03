"""Shares, each with its sample size and 95% interval."""

from dataclasses import asdict, dataclass
from typing import Any, Self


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
        # statsmodels brings pandas and scipy, which only a process that computes an interval should pay for.
        from statsmodels.stats.proportion import proportion_confint

        value = int(hits) / int(n)
        low, high = proportion_confint(int(hits), int(n), alpha=0.05, method="wilson")
        # At 0 and 1, rounding can leave a bound a hair on the wrong side of the value.
        return cls(value, int(n), min(max(float(low), 0.0), value), max(min(float(high), 1.0), value))

    def hits(self) -> int:
        return round((self.value or 0) * self.n)

    def as_json(self) -> dict[str, Any]:
        return asdict(self)
