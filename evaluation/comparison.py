"""One set, routed with two embedding models."""

from collections.abc import Callable, Sequence
from typing import Any

from core.errors import Refused
from evaluation.cases import Case, local_only_routes
from evaluation.evaluator import Progress, RoutingEvaluator, part_of
from evaluation.utterances import utterances_of
from routing.classification.classifier import Classifier
from routing.configuration.document import Configuration, Embeddings
from routing.embeddings import model_name


def compare(
    current: Classifier,
    settings: Embeddings,
    fit: Callable[[Configuration], Classifier],
    cases: Sequence[Case],
    is_private: Callable[[str], bool],
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Both sides get the same routes, cases and threshold.

    `fit` makes the other side's classifier. `is_private` knows of local-only text beyond these cases' own marks.
    """
    kept, routes_left_out = list(cases), []
    if settings.is_remote or current.config.embeddings.is_remote:
        routes_left_out = [route.name for route in current.config.routes if route.local_only]
        kept = _public(current, [case for case in cases if not is_private(case.prompt)])
        private = {case.prompt for case in cases} - {case.prompt for case in kept}
        private.update(filter(is_private, utterances_of(current.config)))
        current = current.reconfigured(_without_private(current.config, private))
    if not kept:
        raise Refused("Every case is local-only, and none may go to a remote embedding model.")
    other = current.config.replace(
        embeddings=settings, default_similarity_threshold=current.rules.default_threshold
    )
    # The other side goes first: it is the one that may turn out not to answer.
    candidate = _side(fit(other), kept, part_of(progress, 0, 2))
    return {
        "current": _side(current, kept, part_of(progress, 1, 2)),
        "candidate": candidate,
        "localOnlyLeftOut": len(cases) - len(kept),
        "localOnlyRoutesLeftOut": routes_left_out,
    }


def _public(classifier: Classifier, cases: Sequence[Case]) -> list[Case]:
    """The cases that are not marked local-only, and that the gateway would not keep local either."""
    private = local_only_routes(classifier.config)
    unmarked = [case for case in cases if not case.is_private(private)]
    if not private:
        return unmarked
    evaluator = RoutingEvaluator(classifier)
    decisions = evaluator.decisions(evaluator.prepare(unmarked))
    return [case for case, decision in zip(unmarked, decisions, strict=True) if not decision.local_only]


def _without_private(config: Configuration, prompts: set[str]) -> Configuration:
    def public(utterances: Sequence[str]) -> tuple[str, ...]:
        return tuple(text for text in utterances if text not in prompts)

    routes = [
        route.model_copy(update={"utterances": public(route.utterances)})
        for route in config.routes
        if not route.local_only
    ]
    return config.replace(routes=routes, unrouted_utterances=public(config.unrouted_utterances))


def _side(classifier: Classifier, cases: Sequence[Case], progress: Progress | None) -> dict[str, Any]:
    evaluator, settings = RoutingEvaluator(classifier), classifier.config.embeddings
    prepared = evaluator.prepare(cases, progress)
    return {
        "provider": settings.provider,
        "model": model_name(settings),
        "report": evaluator.evaluate(prepared).as_json(),
        "calibration": evaluator.calibrate(prepared).as_json(),
    }
