"""Runs a set through the router's own classifier and decision."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from core.errors import Refused
from evaluation.calibration import CalibrationReport, calibrate
from evaluation.cases import Case, local_only_routes
from evaluation.report import EvaluationReport, PreparedEvaluation, report
from routing.classification.classifier import Classifier
from routing.classification.decision import Decision, Measurements, decide
from routing.classification.text import typed_text
from routing.configuration.document import Configuration, parse
from routing.embeddings import Embedder, Vectors, open_embedder

# A configuration, its JSON document, or None for the starting one.
Settings = Configuration | Mapping[str, Any] | None
# Told how much is done, and of how much.
Progress = Callable[[int, int], None]

_BATCH = 500


def part_of(progress: Progress | None, number: int, parts: int) -> Progress | None:
    """Progress for one of several passes over the same cases."""
    return (lambda done, total: progress(number * total + done, parts * total)) if progress else None


def as_configuration(settings: Settings) -> Configuration:
    return settings if isinstance(settings, Configuration) else parse(dict(settings or {}))


def embedder_for(config: Configuration) -> Embedder:
    key = config.embeddings.api_key
    if key == "***" or key.startswith("${"):
        raise Refused("Embeddings.ApiKey refers to a key of an installation. Give the key itself here.")
    return open_embedder(config.embeddings, key)


def as_classifier(source: Settings | Classifier) -> Classifier:
    if isinstance(source, Classifier):
        return source
    config = as_configuration(source)
    return Classifier(config, embedder_for(config))


def measure(
    classifier: Classifier,
    prompts: Sequence[str],
    reuse: Measurements | None = None,
    progress: Progress | None = None,
    keep_vectors: bool = True,
) -> Measurements:
    """The scores that the gateway would get for these first messages."""
    parts, vectors = [], dict[str, Vectors]()
    for start in range(0, max(1, len(prompts)), _BATCH):
        batch = [
            typed_text(prompt, classifier.config.injected_tags) for prompt in prompts[start : start + _BATCH]
        ]
        part = classifier.measure(batch, reuse)
        parts.append(replace(part, vectors={}))
        if keep_vectors:
            vectors.update(part.vectors)
        if progress:
            progress(start + len(batch), len(prompts))
    arrays = [field.name for field in fields(Measurements) if field.name != "vectors"]
    joined = {name: np.concatenate([getattr(part, name) for part in parts]) for name in arrays}
    return Measurements(**joined, vectors=vectors)


class RoutingEvaluator:
    """`config` is a configuration, its JSON document or a fitted `Classifier`; by default the starting one."""

    def __init__(self, config: Settings | Classifier = None) -> None:
        self.classifier = as_classifier(config)
        self.config = self.classifier.config

    def prepare(self, cases: Iterable[Case], progress: Progress | None = None) -> PreparedEvaluation:
        """Embeds and scores the prompts. With a remote embedder, local-only cases are left out."""
        given, private = list(cases), local_only_routes(self.config)
        remote = self.config.embeddings.is_remote
        kept = [case for case in given if not (remote and case.is_private(private))]
        measured = measure(
            self.classifier, [case.prompt for case in kept], None, progress, keep_vectors=False
        )
        utterances = {_plain(text) for text in self.classifier.utterances}
        copied = [_plain(self.classifier.embedded_text(case.prompt)) in utterances for case in kept]
        return PreparedEvaluation(kept, measured, np.array(copied, dtype=np.bool_), len(given) - len(kept))

    def decisions(self, prepared: PreparedEvaluation) -> list[Decision]:
        return decide(self.classifier.rules, prepared.measured)

    def evaluate(self, prepared: PreparedEvaluation) -> EvaluationReport:
        return report(self.classifier.rules, prepared)

    def calibrate(self, prepared: PreparedEvaluation) -> CalibrationReport:
        return calibrate(self.classifier.rules, prepared)


def _plain(text: str) -> str:
    return text.casefold().rstrip(" .!?")
