"""Learning from a set: which labelled prompts could become utterances, and what that would gain."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evaluation.calibration import FOLDS, folds_of
from evaluation.cases import NO_ROUTE, Case, local_only_routes
from evaluation.evaluator import Progress, RoutingEvaluator, measure, part_of
from evaluation.needs import ANY_ROUTE, UNKNOWN_ROUTE, Needs
from evaluation.report import rate_of
from evaluation.statistics import Rate
from evaluation.utterances import may_be_copied, utterances_of, with_utterances
from routing.classification.decision import Integers, Outcomes, decide_all

SKIPS = {
    "sample": "samples",
    "localOnly": "local-only",
    "noRoute": "no route named",
    "unknownRoute": "their route does not exist",
    "otherTier": "their route has another tier",
    "known": "utterances already",
    "unsuitable": "too long, or holding a credential",
}


@dataclass(frozen=True, slots=True)
class Lesson:
    """The figures are over the team's cases that are not utterances, each scored without itself."""

    additions: dict[str, list[str]]
    skipped: dict[str, int]
    before: Rate
    after: Rate
    fixed: int
    broken: int
    too_low_before: int
    too_low_after: int
    let_out: int
    """Local-only cases that are kept local now, and would not be with all additions made."""

    def as_json(self) -> dict[str, Any]:
        return {
            "utterances": sum(map(len, self.additions.values())),
            "routes": [{"route": route, "utterances": len(texts)} for route, texts in self.additions.items()],
            "skipped": self.skipped,
            "before": self.before.as_json(),
            "after": self.after.as_json(),
            "gain": (self.fixed - self.broken) / self.before.n if self.before.n else None,
            "fixed": self.fixed,
            "broken": self.broken,
            "tooLowBefore": self.too_low_before,
            "tooLowAfter": self.too_low_after,
            "letOut": self.let_out,
        }


def lesson(
    evaluator: RoutingEvaluator,
    given: Iterable[Case],
    progress: Progress | None = None,
    is_private: Callable[[str], bool] = lambda _: False,
) -> Lesson:
    """`is_private` knows of local-only prompts beyond these cases' own marks."""
    all_cases, classifier, config = list(given), evaluator.classifier, evaluator.config
    prepared = evaluator.prepare(
        [case for case in all_cases if not case.sample], part_of(progress, 0, FOLDS + 1)
    )
    cases, needs = prepared.cases, Needs.of(prepared.cases, classifier.rules)
    now = decide_all(classifier.rules, prepared.measured)
    known, private = utterances_of(config), local_only_routes(config)

    def why_not(row: int) -> str | None:
        case, column = cases[row], needs.route[row]
        if case.is_private(private) or now.local_only[row] or is_private(case.prompt):
            return "localOnly"
        if column in (ANY_ROUTE, UNKNOWN_ROUTE):
            return "noRoute" if column == ANY_ROUTE else "unknownRoute"
        if case.tier != (config.routes[column].tier if column >= 0 else config.fallback_tier):
            return "otherTier"
        if case.prompt in known or prepared.is_utterance[row]:
            return "known"
        return None if may_be_copied(case.prompt) else "unsuitable"

    def additions(rows: Iterable[int]) -> dict[str, list[str]]:
        by_route = defaultdict(list)
        for row in rows:
            column = needs.route[row]
            by_route[config.routes[column].name if column >= 0 else NO_ROUTE].append(cases[row].prompt)
        return dict(by_route)

    def decided_with(learned: Sequence[int], rows: Integers) -> Outcomes:
        other = classifier.reconfigured(with_utterances(config, additions(learned)))
        return decide_all(
            other.rules, measure(other, [cases[row].prompt for row in rows], keep_vectors=False)
        )

    reasons = [why_not(row) for row in range(len(cases))]
    learned = [row for row, reason in enumerate(reasons) if reason is None]
    # Prompts that embed the same text share a fold, or each would be tested on its own twin.
    first_row: dict[str, int] = {}
    texts = (classifier.embedded_text(case.prompt).casefold() for case in cases)
    folds = folds_of(len(cases))[[first_row.setdefault(text, row) for row, text in enumerate(texts)]]
    tiers, local_only = now.tier.copy(), now.local_only.copy()
    for fold in range(FOLDS):
        if learned and len(rows := np.flatnonzero(folds == fold)):
            then = decided_with([row for row in learned if folds[row] != fold], rows)
            tiers[rows], local_only[rows] = then.tier, then.local_only
        if report := part_of(progress, fold + 1, FOLDS + 1):
            report(len(cases), len(cases))

    guarded = np.flatnonzero(needs.local_only & now.local_only)
    let_out = int((~decided_with(learned, guarded).local_only).sum()) if learned and len(guarded) else 0
    unseen = ~prepared.is_utterance
    before, after = needs.correct(now.tier, now.local_only)[unseen], needs.correct(tiers, local_only)[unseen]
    skipped = Counter(reasons)
    skipped.update(sample=sum(case.sample for case in all_cases), localOnly=prepared.left_out)
    return Lesson(
        additions=additions(learned),
        skipped={reason: skipped[reason] for reason in SKIPS if skipped[reason]},
        before=rate_of(before),
        after=rate_of(after),
        fixed=int((after & ~before).sum()),
        broken=int((before & ~after).sum()),
        too_low_before=int((now.tier < needs.tier)[unseen].sum()),
        too_low_after=int((tiers < needs.tier)[unseen].sum()),
        let_out=let_out,
    )
