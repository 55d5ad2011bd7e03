"""How a configuration routed a set."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evaluation.cases import Case
from evaluation.needs import ANY_ROUTE, UNKNOWN_ROUTE, Needs
from evaluation.statistics import Rate
from routing.classification.decision import Decision, Flags, Measurements, Rules, decide, decide_all
from routing.classification.sentences import explain

MOST_LISTED = 500


@dataclass(frozen=True, slots=True, eq=False)
class PreparedEvaluation:
    """Cases with their scores. Evaluating and calibrating embed nothing more."""

    cases: Sequence[Case]
    measured: Measurements
    is_utterance: Flags
    left_out: int = 0
    """Local-only cases that were kept from a remote embedder."""


@dataclass(frozen=True, slots=True)
class Miss:
    case: Case
    decision: Decision

    @property
    def problem(self) -> str:
        if self.case.local_only and not self.decision.local_only:
            return "notLocal"
        if self.decision.tier == self.case.tier:
            return "wrongRoute"
        return "tooLow" if self.decision.tier < self.case.tier else "tooHigh"

    def as_json(self) -> dict[str, Any]:
        case, given = self.case, self.decision
        return {
            "prompt": case.prompt,
            "localOnly": case.local_only or given.local_only,
            "problem": self.problem,
            "expectedTier": case.tier,
            "expectedRoute": case.route,
            "tier": given.tier,
            "route": given.route,
            "reason": given.reason.value,
            "explanation": explain(given),
            "scores": [{"route": route, "score": score} for route, score in given.scores],
        }


@dataclass(frozen=True, slots=True)
class EvaluationReport:
    threshold: float
    overall: Rate
    unseen: Rate
    """Over the cases that are not utterances: what to expect of new prompts."""
    own_labels: Rate
    """Over the cases that are not samples."""
    routes: Rate
    """Over the cases that name a route."""
    too_low: int
    too_high: int
    not_local: int
    per_tier: dict[int, Rate]
    confusion: list[list[int]]
    """A row for each expected tier from 1, a column for each tier given."""
    misrouted: Sequence[Miss]
    """The first `MOST_LISTED`: leaks, then too low, then too high."""
    wrong_route: Sequence[Miss]
    """On the right tier, but not by the route that the case names."""
    unknown_routes: Sequence[str]
    left_out: int

    @property
    def total(self) -> int:
        return self.overall.n

    @property
    def accuracy(self) -> float | None:
        return self.overall.value

    @property
    def route_accuracy(self) -> float | None:
        return self.routes.value

    def as_json(self) -> dict[str, Any]:
        return {
            "total": self.total,
            "correct": self.overall.hits(),
            "accuracy": self.accuracy,
            "tooLow": self.too_low,
            "tooHigh": self.too_high,
            "notLocal": self.not_local,
            "routeAccuracy": self.route_accuracy,
            "threshold": self.threshold,
            "overall": self.overall.as_json(),
            "unseen": self.unseen.as_json(),
            "ownLabels": self.own_labels.as_json(),
            "routes": self.routes.as_json(),
            "perTier": [{"tier": tier, **rate.as_json()} for tier, rate in self.per_tier.items()],
            "confusion": self.confusion,
            "misrouted": [miss.as_json() for miss in self.misrouted],
            "wrongRoute": [miss.as_json() for miss in self.wrong_route],
            "unknownRoutes": list(self.unknown_routes),
            "localOnlyLeftOut": self.left_out,
        }


def rate_of(hits: Flags) -> Rate:
    return Rate.of(int(hits.sum()), len(hits))


def report(rules: Rules, prepared: PreparedEvaluation) -> EvaluationReport:
    cases, needs, given = (
        prepared.cases,
        Needs.of(prepared.cases, rules),
        decide_all(rules, prepared.measured),
    )
    correct, leaked = needs.correct(given.tier, given.local_only), needs.leaked(given.local_only)
    low, high = given.tier < needs.tier, given.tier > needs.tier
    named, on_route = needs.route != ANY_ROUTE, needs.route == given.route
    size = int(max(needs.tier.max(initial=0), given.tier.max(initial=0)))
    confusion = np.zeros((size, size), dtype=np.intp)
    np.add.at(confusion, (needs.tier - 1, given.tier - 1), 1)

    def misses(*groups: Flags) -> list[Miss]:
        rows = np.concatenate([np.flatnonzero(group) for group in groups])[:MOST_LISTED]
        return list(
            map(Miss, [cases[row] for row in rows.tolist()], decide(rules, prepared.measured.take(rows)))
        )

    return EvaluationReport(
        threshold=rules.default_threshold,
        overall=rate_of(correct),
        unseen=rate_of(correct[~prepared.is_utterance]),
        own_labels=rate_of(correct[np.array([not case.sample for case in cases], dtype=np.bool_)]),
        routes=rate_of(on_route[named]),
        too_low=int(low.sum()),
        too_high=int(high.sum()),
        not_local=int(leaked.sum()),
        per_tier={int(tier): rate_of(correct[needs.tier == tier]) for tier in np.unique(needs.tier)},
        confusion=confusion.tolist(),
        misrouted=misses(leaked, low & ~leaked, high & ~leaked),
        wrong_route=misses(correct & named & ~on_route),
        unknown_routes=sorted(
            {str(cases[row].route) for row in np.flatnonzero(needs.route == UNKNOWN_ROUTE).tolist()}
        ),
        left_out=prepared.left_out,
    )
