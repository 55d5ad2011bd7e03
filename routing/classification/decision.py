"""The one decision: scores and configuration in, tier out.

The rule is written once, in `decide_all`, over arrays. A live request is an array of one prompt, and
calibration runs the same lines over thousands.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Self

import numpy as np
from numpy.typing import NDArray

from routing.configuration.classification import Route
from routing.configuration.document import Configuration
from routing.embeddings.embedder import Vectors

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Integers = NDArray[np.intp]

SCORES_SHOWN = 5


class Reason(StrEnum):
    SEMANTIC_MATCH = "SemanticMatch"
    NO_MATCH_FALLBACK = "NoMatchFallback"
    AMBIGUOUS_MATCH_ESCALATION = "AmbiguousMatchEscalation"
    COMPLEXITY_ESCALATION = "ComplexityEscalation"
    COMPLEXITY_SHORT_CIRCUIT = "ComplexityShortCircuit"
    EMPTY_PROMPT = "EmptyPrompt"
    CLASSIFIER_FAILURE = "ClassifierFailure"
    MODEL_OVERRIDE = "ModelOverride"
    EXPLICIT_CALLOUT = "ExplicitCallout"
    CONVERSATION_AFFINITY = "ConversationAffinity"
    CONVERSATION_FLOOR = "ConversationFloor"
    RETRY_ESCALATION = "RetryEscalation"
    CLIENT_HOUSEKEEPING = "ClientHousekeeping"


@dataclass(frozen=True, slots=True)
class Decision:
    tier: int
    route: str | None
    reason: Reason
    local_only: bool = False
    capabilities: frozenset[str] = frozenset()
    similarity: float | None = None
    """The route's score or, with no route, the best one. None if nothing was scored."""
    complexity: float = 0.0
    scores: tuple[tuple[str, float], ...] = ()
    private_match: tuple[str, float] | None = None
    """The local-only route that a part of the prompt matched, and that part's score."""


@dataclass(frozen=True, slots=True, eq=False)
class Measurements:
    """All that is known of some prompts before a threshold is applied. A row a prompt, a column a route."""

    scores: Floats
    unrouted: Floats
    """The score of "no route", which a route has to reach as well."""
    sensitivity: Floats
    """For a local-only route, the best score of any part of the prompt; -inf for the others."""
    complexity: Floats
    empty: Flags
    skipped: Flags
    """So complex that it was not embedded."""
    unchecked: Flags
    """Too long to be searched for local-only text."""
    vectors: Mapping[str, Vectors] = field(default_factory=dict)
    """What was embedded, so that measuring again under other routes embeds nothing."""

    def __len__(self) -> int:
        return len(self.complexity)

    def take(self, rows: Integers | Flags | slice) -> "Measurements":
        return Measurements(
            self.scores[rows],
            self.unrouted[rows],
            self.sensitivity[rows],
            self.complexity[rows],
            self.empty[rows],
            self.skipped[rows],
            self.unchecked[rows],
            self.vectors,
        )


@dataclass(frozen=True, slots=True, eq=False)
class Rules:
    """What the decision needs of a configuration, as arrays in the order of its routes."""

    routes: tuple[Route, ...]
    default_threshold: float
    own_thresholds: Floats
    """NaN where a route follows the default."""
    tiers: Integers
    asks_more: Flags
    """[a, b]: route b needs a tier, a capability or privacy that route a does not."""
    fallback_tier: int
    margin: float
    complexity_steps: Floats
    """Each step reached needs one tier more, starting from tier 1."""

    @classmethod
    def of(cls, config: Configuration, default_threshold: float) -> Self:
        routes = tuple(config.routes)
        needs = [(route.tier, route.local_only, set(route.required_capabilities)) for route in routes]
        asks_more = [[b[0] > a[0] or b[1] > a[1] or not b[2] <= a[2] for b in needs] for a in needs]
        return cls(
            routes=routes,
            default_threshold=default_threshold,
            own_thresholds=np.array([route.similarity_threshold for route in routes], dtype=np.float64),
            tiers=np.array([route.tier for route in routes], dtype=np.intp),
            asks_more=np.array(asks_more, dtype=np.bool_),
            fallback_tier=config.fallback_tier,
            margin=config.ambiguity_margin,
            complexity_steps=np.sort(config.complexity_tiers),
        )

    @property
    def thresholds(self) -> Floats:
        return np.where(np.isnan(self.own_thresholds), self.default_threshold, self.own_thresholds)

    def column(self, route: str) -> int:
        return [each.name for each in self.routes].index(route)

    def with_threshold(self, value: float, route: str | None = None) -> Self:
        """The same rules with another default threshold, or with another for one route."""
        if route is None:
            return replace(self, default_threshold=value)
        own = self.own_thresholds.copy()
        own[self.column(route)] = value
        return replace(self, own_thresholds=own)


@dataclass(frozen=True, slots=True, eq=False)
class Outcomes:
    """The decisions for some measurements, a row a prompt."""

    tier: Integers
    route: Integers
    """A position in `Rules.routes`, or -1."""
    local_only: Flags
    joined: Flags
    """The routes that matched, a column a route."""
    ambiguous: Flags
    raised_by_complexity: Flags


def decide_all(rules: Rules, measured: Measurements) -> Outcomes:
    scores, thresholds = measured.scores, rules.thresholds
    joined = _contenders(rules, measured) & (scores >= thresholds)
    matched = ambiguous = np.zeros(len(measured), dtype=np.bool_)
    route = np.full(len(measured), -1)
    tier = np.full(len(measured), rules.fallback_tier)
    if rules.routes:
        rows, top = np.arange(len(measured)), scores.argmax(axis=1)
        matched = joined[rows, top] & (scores[rows, top] >= measured.unrouted)
        joined &= matched[:, None]
        ambiguous = (joined & rules.asks_more[top]).any(axis=1)
        # Scores lie within 2 of each other, so this ranks by tier and then by score.
        leader = np.where(joined, 4 * rules.tiers + scores, -np.inf).argmax(axis=1)
        route = np.where(matched, leader, route)
        tier = np.where(matched, rules.tiers[leader], tier)
    needed = 1 + rules.complexity_steps.searchsorted(measured.complexity, side="right")
    return Outcomes(
        tier=np.maximum(tier, needed),
        route=route,
        local_only=(measured.sensitivity >= thresholds).any(axis=1) | measured.unchecked,
        joined=joined,
        ambiguous=ambiguous,
        raised_by_complexity=needed > tier,
    )


def _contenders(rules: Rules, measured: Measurements) -> Flags:
    """The routes within the ambiguity margin of the top one. An unscored prompt has none."""
    best = measured.scores.max(axis=1, keepdims=True, initial=-1.0)
    scored = ~(measured.empty | measured.skipped)
    # The allowance keeps 0.52 and 0.50 within 0.02 of each other in binary fractions too.
    return (measured.scores >= best - (rules.margin + 1e-9)) & scored[:, None]


def decide(rules: Rules, measured: Measurements) -> list[Decision]:
    outcomes = decide_all(rules, measured)
    return [_spelled_out(rules, measured, outcomes, row) for row in range(len(measured))]


def _spelled_out(rules: Rules, measured: Measurements, outcomes: Outcomes, row: int) -> Decision:
    tier, local_only = int(outcomes.tier[row]), bool(outcomes.local_only[row])
    complexity = float(measured.complexity[row])
    if measured.empty[row] or measured.skipped[row]:
        reason = Reason.EMPTY_PROMPT if measured.empty[row] else Reason.COMPLEXITY_SHORT_CIRCUIT
        return Decision(tier, None, reason, local_only, complexity=complexity)

    column, scores = int(outcomes.route[row]), measured.scores[row].tolist()
    if outcomes.raised_by_complexity[row]:
        reason = Reason.COMPLEXITY_ESCALATION
    elif outcomes.ambiguous[row]:
        reason = Reason.AMBIGUOUS_MATCH_ESCALATION
    else:
        reason = Reason.SEMANTIC_MATCH if column >= 0 else Reason.NO_MATCH_FALLBACK
    joined = [rules.routes[each] for each in outcomes.joined[row].nonzero()[0]]
    ranked = sorted(range(len(scores)), key=scores.__getitem__, reverse=True)[:SCORES_SHOWN]
    return Decision(
        tier=tier,
        route=rules.routes[column].name if column >= 0 else None,
        reason=reason,
        local_only=local_only,
        capabilities=frozenset(tag for route in joined for tag in route.required_capabilities),
        similarity=scores[column] if column >= 0 else max(scores, default=None),
        complexity=complexity,
        scores=tuple((rules.routes[each].name, scores[each]) for each in ranked),
        private_match=_private_match(rules, measured.sensitivity[row]) if local_only else None,
    )


def _private_match(rules: Rules, sensitivity: Floats) -> tuple[str, float] | None:
    excess = sensitivity - rules.thresholds
    column = int(excess.argmax())
    return (rules.routes[column].name, float(sensitivity[column])) if excess[column] >= 0 else None


def undecided(rules: Rules, complexity: float = 0.0) -> Decision:
    """The decision when a prompt could not be scored: it might have been local-only."""
    local_only = any(route.local_only for route in rules.routes)
    return Decision(rules.fallback_tier, None, Reason.CLASSIFIER_FAILURE, local_only, complexity=complexity)


def sweep(
    rules: Rules, measured: Measurements, values: Sequence[float], route: str | None = None
) -> tuple[NDArray[np.int8], Flags]:
    """Tiers and local-only flags, a row a value, with the default or one route's threshold at each value."""
    columns = slice(None) if route is None else [rules.column(route)]
    # A decision changes only where the threshold passes the score of a contender or of a local-only route.
    contending = np.where(_contenders(rules, measured)[:, columns], measured.scores[:, columns], -np.inf)
    compared = np.hstack([contending, measured.sensitivity[:, columns]])
    owners, places = np.isfinite(compared).nonzero()
    passed = compared[owners, places]
    tiers = np.empty((len(values), len(measured)), dtype=np.int8)
    local_only = np.empty(tiers.shape, dtype=np.bool_)
    rows = np.arange(len(measured))
    for position, value in enumerate(values):
        if position:
            tiers[position], local_only[position] = tiers[position - 1], local_only[position - 1]
            rows = np.unique(owners[(passed >= value) != (passed >= values[position - 1])])
        if len(rows):
            outcomes = decide_all(rules.with_threshold(value, route), measured.take(rows))
            tiers[position, rows], local_only[position, rows] = outcomes.tier, outcomes.local_only
    return tiers, local_only
