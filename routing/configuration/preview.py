"""How a prompt would be routed, without calling a model."""

from dataclasses import dataclass, replace

from routing.choices import LOCAL, Names
from routing.classification.decision import Decision, Reason
from routing.classification.sentences import explain
from routing.classification.text import typed_text
from routing.configuration.document import Configuration
from routing.runtime import decider_for
from routing.vectors import classifier_for


@dataclass(frozen=True)
class RouteScore:
    route: str
    score: float
    threshold: float

    @property
    def reached(self) -> bool:
        return self.score >= self.threshold


@dataclass(frozen=True)
class Preview:
    tier: int
    route: str | None
    reason: str
    local_only: bool
    scores: list[RouteScore]
    complexity: float
    capabilities: list[str]
    explanation: str


def preview(config: Configuration, prompt: str, *, is_draft: bool = False) -> Preview:
    """As a conversation's first turn. A draft gets a classifier of its own, so the gateway keeps its one."""
    decider = None if is_draft else decider_for(config)
    classifier = decider.classifier() if decider else classifier_for(config)
    text = typed_text(prompt, config.injected_tags).strip()
    classify, callout = (classifier or decider_for(config)).classify, Names(config).callout(text)
    if callout and callout.choice is LOCAL:
        decision = Decision(config.fallback_tier, None, Reason.NO_MATCH_FALLBACK)
        if not config.embeddings.is_remote:
            decision = classify(text.removeprefix(callout.spelling))
        decision = replace(decision, local_only=True)
    else:
        decision = classify(text)
    scores = [
        RouteScore(route, score, float(classifier.rules.thresholds[classifier.rules.column(route)]))
        for route, score in decision.scores
        if classifier
    ]
    words = explain(decision)
    if decision.route is None and scores and scores[0].reached:
        words += " It is closer to the no-route examples than to any route."
    if decider and decider.fault:
        words += f" The cause: {decider.fault}"
    return Preview(
        tier=decision.tier,
        route=decision.route,
        reason=decision.reason.value,
        local_only=decision.local_only,
        scores=scores,
        complexity=decision.complexity,
        capabilities=sorted(decision.capabilities),
        explanation=words,
    )
