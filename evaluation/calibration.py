"""The thresholds that route a set best."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evaluation.needs import Needs
from evaluation.report import PreparedEvaluation, rate_of
from evaluation.statistics import Rate
from routing.classification.decision import Flags, Integers, Rules, sweep
from routing.configuration.document import Configuration

FOLDS = 5
GRID = tuple(step / 100 for step in range(101))


@dataclass(frozen=True, slots=True)
class Point:
    """How the set is routed at one threshold."""

    threshold: float
    total: int
    correct: int
    too_low: int
    too_high: int
    not_local: int

    @property
    def accuracy(self) -> float | None:
        return self.correct / self.total if self.total else None

    def as_json(self) -> dict[str, Any]:
        return {
            "threshold": self.threshold,
            "correct": self.correct,
            "accuracy": self.accuracy,
            "tooLow": self.too_low,
            "tooHigh": self.too_high,
            "notLocal": self.not_local,
        }


@dataclass(frozen=True, slots=True)
class RouteThreshold:
    route: str
    before: Point
    """With the recommended default, and the suggestions for the routes before this one."""
    recommended: Point
    cross_validated_gain: int
    """How many more cases route correctly when the value is chosen without them."""

    def as_json(self) -> dict[str, Any]:
        return {
            "route": self.route,
            "current": self.before.threshold,
            **self.recommended.as_json(),
            "gain": self.recommended.correct - self.before.correct,
            "crossValidatedGain": self.cross_validated_gain,
        }


@dataclass(frozen=True, slots=True)
class CalibrationReport:
    points: Sequence[Point]
    current: Point
    recommended: Point
    cross_validated: Rate
    """Accuracy on the cases that are not utterances, each at the default threshold chosen without it."""
    routes: Sequence[RouteThreshold]

    @property
    def combined(self) -> Point:
        """The result of all recommended values together."""
        return self.routes[-1].recommended if self.routes else self.recommended

    def applied_to(self, config: Configuration) -> Configuration:
        own = {each.route: each.recommended.threshold for each in self.routes}
        return with_thresholds(config, self.recommended.threshold, own)

    def as_json(self) -> dict[str, Any]:
        return {
            "points": [point.as_json() for point in self.points],
            "current": self.current.as_json(),
            "recommended": self.recommended.as_json(),
            "crossValidated": self.cross_validated.as_json(),
            "routes": [each.as_json() for each in self.routes],
            "combined": self.combined.as_json() | {"threshold": self.recommended.threshold},
        }


def with_thresholds(config: Configuration, default: float | None, own: dict[str, float]) -> Configuration:
    """A `default` of None leaves the default threshold as it is."""
    routes = [
        route.model_copy(update={"similarity_threshold": own.get(route.name, route.similarity_threshold)})
        for route in config.routes
    ]
    default = config.default_similarity_threshold if default is None else default
    return config.replace(routes=routes, default_similarity_threshold=default)


def threshold_of(rules: Rules, route: str | None) -> float:
    return rules.default_threshold if route is None else float(rules.thresholds[rules.column(route)])


def folds_of(count: int) -> Integers:
    """Shuffled, since sets are often sorted by route, but the same on every run."""
    return np.random.default_rng(0).permutation(count) % FOLDS


class _Sweep:
    """Every case at every value of one threshold: a row a value, a column a case."""

    def __init__(
        self,
        rules: Rules,
        prepared: PreparedEvaluation,
        needs: Needs,
        route: str | None,
        wanted: float | None = None,
    ) -> None:
        """Ties go to the value nearest `wanted`, by default the current one."""
        current = threshold_of(rules, route)
        wanted = current if wanted is None else wanted
        self.values = sorted({*GRID, current, wanted})
        self.now = self.values.index(current)
        tiers, local_only = sweep(rules, prepared.measured, self.values, route)
        self.correct = needs.correct(tiers, local_only)
        self._low, self._leaked = tiers < needs.tier, needs.leaked(local_only)
        self._tiers, self._needs = tiers, needs
        self._distance = np.abs(np.array(self.values) - wanted).round(9)
        # Only cases whose result depends on the value can favour one.
        now = self.now
        changing = (self.correct != self.correct[now]) | (self._low != self._low[now])
        self._telling = np.flatnonzero(changing.any(axis=0))
        self._lets_out = (self._leaked & ~self._leaked[now]).any(axis=1)

    def best(self, among: Flags | None = None) -> int:
        """Most correct, then fewest too low, then nearest. Never a value that lets a local-only case out."""
        cases = self._telling if among is None else self._telling[among[self._telling]]
        correct, low = self.correct[:, cases].sum(axis=1), self._low[:, cases].sum(axis=1)
        return int(np.lexsort((self._distance, low, -correct, self._lets_out))[0])

    def held_out(self, folds: Integers) -> Flags:
        """For each case: is it correct at the value that the other folds recommend?"""
        chosen = np.array([self.best(folds != fold) for fold in range(FOLDS)])
        return self.correct[chosen[folds], np.arange(len(folds))]

    def point(self, row: int) -> Point:
        high = self._tiers[row] > self._needs.tier
        counted = (self.correct[row], self._low[row], high, self._leaked[row])
        return Point(self.values[row], len(high), *(int(np.count_nonzero(flags)) for flags in counted))


def calibrate(rules: Rules, prepared: PreparedEvaluation) -> CalibrationReport:
    needs, folds = Needs.of(prepared.cases, rules), folds_of(len(prepared.cases))
    default = _Sweep(rules, prepared, needs, None)
    points = [default.point(row) for row in range(len(default.values))]
    current, recommended = points[default.now], points[default.best()]
    cross_validated = rate_of(default.held_out(folds)[~prepared.is_utterance])
    del default  # With 100,000 cases a sweep takes over 100 MB.

    rules, suggestions = rules.with_threshold(recommended.threshold), []
    for route in rules.routes:
        # A local-only route has to catch prompts that no set holds, so it follows the default up only if that helps.
        follows_up = route.similarity_threshold is None and recommended.threshold > current.threshold
        wanted = current.threshold if route.local_only and follows_up else None
        if suggestion := _suggestion(_Sweep(rules, prepared, needs, route.name, wanted), route.name, folds):
            suggestions.append(suggestion)
            rules = rules.with_threshold(suggestion.recommended.threshold, route.name)
    return CalibrationReport(points, current, recommended, cross_validated, suggestions)


def _suggestion(tried: _Sweep, route: str, folds: Integers) -> RouteThreshold | None:
    before, best = tried.point(tried.now), tried.point(tried.best())
    if best.threshold == before.threshold:
        return None
    return RouteThreshold(route, before, best, int(tried.held_out(folds).sum()) - before.correct)
